package rules_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/ops/rules"
)

// These have one length, so that neither size nor timestamp gives a change away.
var open, shut = one("limit: unlimited"), one("limit: blocked  ")

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func watch(t *testing.T, text string, test func(t *testing.T, s *service)) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, text)
		go s.set.Watch(t.Context())
		time.Sleep(3*time.Second + time.Millisecond) // just after a look at the file
		test(t, s)
	})
}

func TestWatchSeesAFileWrittenInPlace(t *testing.T) {
	watch(t, open, func(t *testing.T, s *service) {
		before, err := os.Stat(s.path)
		check(t, err)
		check(t, os.Chtimes(write(t, s.path, shut), before.ModTime(), before.ModTime()))
		time.Sleep(2 * time.Second)
		s.expect("/", 429)
		time.Sleep(time.Minute)
		if got := s.reported(); len(got) != 1 || got[0] != nil {
			t.Errorf("reported %v, want one success", got)
		}
		if got, want := s.set.Status().Digest, fmt.Sprintf("%x", sha256.Sum256([]byte(shut))); got != want {
			t.Errorf("digest %s, want %s", got, want)
		}
	})
}

func TestWatchSeesAFileRenamedOver(t *testing.T) {
	watch(t, open, func(t *testing.T, s *service) {
		check(t, os.Rename(write(t, s.path+".new", shut), s.path))
		time.Sleep(2 * time.Second)
		s.expect("/", 429)
	})
}

func TestWatchSeesAConfigMapSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		in := func(name ...string) string { return filepath.Join(dir, filepath.Join(name...)) }
		publish := func(version, text string) { // as the kubelet does
			check(t, os.Mkdir(in(version), 0o700))
			write(t, in(version, "limits.yaml"), text)
			check(t, os.Symlink(version, in("..data_tmp")), os.Rename(in("..data_tmp"), in("..data")))
		}
		publish("..1", open)
		check(t, os.Symlink("..data/limits.yaml", in("limits.yaml")))
		s := startAt(t, in("limits.yaml"), rules.Options{})
		go s.set.Watch(t.Context())
		s.expect("/", 200)

		publish("..2", shut)
		check(t, os.RemoveAll(in("..1")))
		time.Sleep(2 * time.Second)
		s.expect("/", 429)
	})
}

func TestWatchSeesAChangeMadeBeforeItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, open)
		write(t, s.path, shut)
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Second)
		defer stop()
		s.set.Watch(ctx)
		s.expect("/", 429)
	})
}

func TestWatchNeverServesAHalfWrittenFile(t *testing.T) {
	watch(t, open, func(t *testing.T, s *service) {
		// Without its last line, this blocks everything.
		text := one("limit: blocked\n    match: {routes: /beta}")
		check(t, os.Remove(s.path))
		for _, end := range []int{0, len("rules:\n"), strings.Index(text, "    match"), len(text)} {
			for range 8 {
				time.Sleep(100 * time.Millisecond)
				s.expect("/", 200)
			}
			write(t, s.path, text[:end])
		}
		time.Sleep(2 * time.Second)
		s.expect("/beta", 429)
		if got := s.reported(); len(got) != 1 || got[0] != nil {
			t.Errorf("reported %v, want one success", got)
		}
	})
}

func TestABadFileKeepsTheOldRulesAndIsReportedOnce(t *testing.T) {
	watch(t, shut, func(t *testing.T, s *service) {
		for i, spoil := range []func(){
			func() { write(t, s.path, open+"  - name: second\n") }, // the first rule is good, and must wait
			func() { write(t, s.path, "") },
			func() { check(t, os.Remove(s.path)) },
			func() { write(t, s.path, open+strings.Repeat("#", 1<<20)) },
		} {
			spoil()
			time.Sleep(5 * time.Second)
			s.expect("/", 429)
			got, status := s.reported(), s.set.Status()
			if len(got) != i+1 || got[i] == nil || !errors.Is(status.Err, got[i]) || status.Failures != uint64(i+1) {
				t.Fatalf("after %d bad files: reported %v, status %+v", i+1, got, status)
			}
		}
		write(t, s.path, shut)
		time.Sleep(2 * time.Second)
		if got, status := s.reported(), s.set.Status(); got[len(got)-1] != nil || status.Err != nil || status.Reloads != 1 {
			t.Errorf("after the old file came back: reported %v, status %+v", got, status)
		}
	})
}
