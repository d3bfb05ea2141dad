package limits

import (
	"io"
	"net/http"
	"slices"

	"github.com/sluice/sluice/bench/internal/measure"
)

func ipv4Peer(i int) string { return ipv4(i) + ":40000" }

// added returns the time that Sluice's middleware, and then each peer's, adds to a request.
func (f framework) added(j job, s setUp) ([]measure.Result, error) {
	s.headers = f.headers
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
		"Framework", "Headers", "Sluice", "Peer", "Its time", "Peer / Sluice")
	j := job{keys: texts(10_000, ipv4Peer), threads: 1}
	for _, f := range frameworks {
		if f.name == "net/http" {
			f.peers = append(slices.Clip(f.peers), tollboothApp)
		}
		results, err := f.added(j, setUp{rules: 1})
		if err != nil {
			return err
		}
		for _, peer := range results[1:] {
			headers := map[bool]string{true: "yes", false: "no"}[f.headers]
			table.Row(f.name, headers, results[0], peer.Name, peer, measure.Ratio(peer.Ns/results[0].Ns))
		}
	}
	return nil
}
