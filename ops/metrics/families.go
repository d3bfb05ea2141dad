package metrics

import "github.com/prometheus/client_golang/prometheus"

// Dashboards and alerts depend on these names and labels, so they never change.
var (
	limiterDecisions = counter("limiter_decisions_total", "Decisions. A shadow-refused request is counted as admitted too.", "limiter", "outcome")
	limiterWarnings  = counter("limiter_warnings_total", "Times that a key's usage crossed a limit's warning.", "limiter")
	limiterBans      = counter("limiter_bans_total", "Bans that this process started, without those of shadow limits.", "limiter")
	limiterKeys      = gauge("limiter_keys", "Keys held in this process's memory.", "limiter")
	limiterEvictions = counter("limiter_evictions_total", "Times that a key's usage was forgotten to stay within MaxKeys.", "limiter")
	limiterStoreUp   = gauge("limiter_store_up", "Whether the shared store is answering.", "limiter")
	limiterLocal     = counter("limiter_local_decisions_total", "Decisions made on this process's share, without the shared store.", "limiter")
	limiterProcesses = gauge("limiter_processes", "Processes last seen to share the limiter, this one included.", "limiter")

	shedderDecisions     = counter("shedder_decisions_total", "Requests admitted, refused, and abandoned in the queue.", "shedder", "outcome")
	shedderLimit         = gauge("shedder_limit", "Requests that the limited routes may have in flight; while none is limited, Max, which is 0 by default.", "shedder")
	shedderInFlight      = gauge("shedder_in_flight", "Requests in flight.", "shedder")
	shedderQueued        = gauge("shedder_queued", "Requests waiting.", "shedder")
	shedderRouteLimit    = gauge("shedder_route_limit", "The limit of a route that is being limited, which others may share.", "shedder", "route")
	shedderRouteRefusals = counter("shedder_route_refusals_total", "Refusals of a route that is being limited.", "shedder", "route")

	transportCircuits = gauge("transport_circuits", "Circuits in each state.", "transport", "state")
	transportForced   = gauge("transport_forced_circuits", "Circuits held open or closed by an operator.", "transport")
	transportCalls    = counter("transport_calls_total", "Attempts through all circuits.", "transport", "outcome")
	transportRetries  = counter("transport_retries_total", "Attempts after a call's first.", "transport")
	circuitState      = gauge("circuit_state", "1 for the state that a listed circuit is in, else 0.", "transport", "circuit", "state")
	circuitCalls      = counter("circuit_calls_total", "Attempts through a listed circuit.", "transport", "circuit", "outcome")

	rulesReloads = counter("rules_reloads_total", "Reloads of a rules file.", "file", "outcome")
	rulesCurrent = gauge("rules_last_reload_successful", "0 while the file is broken and older rules are in force, else 1.", "file")
	rulesLoaded  = gauge("rules_loaded_timestamp_seconds", "When the rules in force were loaded.", "file")
)

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// families has all of the above.
var families []family

func counter(name, help string, labels ...string) family {
	return declare(prometheus.CounterValue, name, help, labels)
}

func gauge(name, help string, labels ...string) family {
	return declare(prometheus.GaugeValue, name, help, labels)
}

func declare(kind prometheus.ValueType, name, help string, labels []string) family {
	f := family{prometheus.NewDesc("sluice_"+name, help, labels, nil), kind}
	families = append(families, f)
	return f
}
