package rules_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

func Example() {
	set, err := rules.Load("testdata/every-field.yaml", rules.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go set.Watch(ctx)
	handler := httplimit.From(set)(http.NewServeMux())

	// The file has switched this feature off.
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("X-Feature", "recommendations")
	handler.ServeHTTP(w, r)
	fmt.Println(w.Code, w.Body)
	// Output: 503 Réessayez plus tard
}
