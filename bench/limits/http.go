package limits

import (
	"io"
	"net/http"
	"slices"

	"github.com/sluice/sluice/bench/internal/measure"
)

func ipv4Peer(i int) string { return ipv4(i) + ":40000" }
func ipv6Peer(i int) string { return "[" + ipv6(i) + "]:40000" }

// added returns the time that Sluice's middleware, and then each peer's, adds to a request.
func (f framework) added(j job, s setUp) ([]measure.Result, error) {
	apps := append([]app{{bare, func(setUp) http.Handler { return f.bare }}, {"Sluice", f.ours}}, f.peers...)
	entrants := make([]entrant, len(apps))
	for i, a := range apps {
		entrants[i] = a.entrant(s)
	}
	results, err := j.run(entrants...)
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(results); i++ {
		results[i] = results[i].Less(results[0])
	}
	return results[1:], nil
}

// HTTP prints the time that a limit by address adds to a request.
func HTTP(out io.Writer) error {
	table := measure.NewTable(out, "Time added to a request, 10,000 clients, one thread",
		"Framework", "Case", "Sluice", "Fastest peer", "Its time", "Peer / Sluice")
	admitted := job{keys: texts(10_000, ipv4Peer), threads: 1}
	for _, f := range frameworks {
		if f.name == "net/http" {
			f.peers = append(slices.Clip(f.peers), tollboothApp)
		}
		second := unevenUsage
		if f.likePeers.name != "" {
			second = f.likePeers
		}
		for _, c := range []struct {
			name    string
			job     job
			feature feature
		}{
			{"default settings", admitted, feature{}},
			{second.name, admitted, second},
			{f.likePeers.with("IPv6"), job{keys: texts(10_000, ipv6Peer), threads: 1}, f.likePeers},
			{f.likePeers.with("refused"), job{keys: admitted.keys, threads: 1, refused: true}, f.likePeers},
		} {
			results, err := f.added(c.job, setUp{rules: 1, feature: c.feature})
			if err != nil {
				return err
			}
			peer := measure.Fastest(results[1:])
			table.Row(f.name, c.name, results[0], peer.Name, peer, measure.Ratio(peer.Ns/results[0].Ns))
		}
	}
	return nil
}
