package admin_test

import (
	"net/http"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
	"github.com/sluice/sluice/ops/rules"
)

func TestALookupWithoutRedis(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	store := redisstore.New(client, redisstore.Options{})
	defer store.Close()
	const file = "rules: {name: api, key: header:X-Key, limit: 2/hour}"
	open, closed := newRig(t, file, rules.Options{Store: store}), newRig(t, "rules: {name: pay, key: header:X-Key, limit: 2/hour}", rules.Options{Store: store, FailClosed: true})
	open.Expect("acme", 200, 200, 429)
	server.Kill()

	open.search("acme", "Refused by api", "this process's copy", "!Reset")
	open.post("lookup", `{"limiter": "api", "key": "acme"}`, "limits/0/local=true")
	w := open.send(http.MethodPost, "/", "do=reset&limiter=api&key=acme")
	if open.expectText(textOf(w), "acme on api was not reset"); w.Code != http.StatusServiceUnavailable {
		t.Errorf("status %d", w.Code)
	}
	closed.search("acme", "Cannot tell", "FailClosed", "!No usage recorded")
}
