package rules

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	maxFileSize = 1 << 20
	pollEvery   = 200 * time.Millisecond
	// quietFor is how long a file must stay the same to count as written. The first half of a rules
	// file is often a valid one, and an editor may leave no file at all for a moment.
	quietFor = time.Second
)

// Watch reloads the file whenever it changes, until the context ends. A change is in force within
// two seconds of the last write, whether the file is written in place, renamed over, or reached
// through a symbolic link that is swapped, as in a Kubernetes ConfigMap. A file that does not load is
// reported once.
//
// It compares the file's content, and so needs neither notifications nor timestamps.
func (s *Set) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var last snapshot
	var since time.Time
	for {
		s.reloading.Lock()
		s.retired.expire()
		if file := read(s.path); since.IsZero() || !file.equal(last) {
			last, since = file, time.Now()
		}
		due := time.Since(since) >= quietFor && !last.equal(s.tried)
		var err error
		if due {
			err = s.reload(last)
		}
		s.reloading.Unlock()
		if due {
			s.report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// A snapshot is the file's content at one moment, or why it has none.
type snapshot struct {
	data []byte
	err  error
}

func (r snapshot) equal(other snapshot) bool {
	return bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

func read(path string) snapshot {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return snapshot{err: fmt.Errorf("%s is not a regular file", path)}
	}
	file, err := os.Open(path)
	if err != nil {
		return snapshot{err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return snapshot{err: fmt.Errorf("%s is too large, over the 1 MB allowed", path)}
	}
	return snapshot{data, err}
}
