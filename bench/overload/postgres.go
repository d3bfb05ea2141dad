package overload

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

var errNoPostgres = errors.New("PostgreSQL's pg_ctl is neither on PATH nor where Debian puts it")

// A postgres is a throwaway PostgreSQL server that listens only on a unix socket.
type postgres struct {
	pgCtl, dir string
	owner      *syscall.Credential // nil unless this program is root, as which PostgreSQL will not run
}

func startPostgres() (_ *postgres, err error) {
	p := new(postgres)
	if p.pgCtl, err = exec.LookPath("pg_ctl"); err != nil {
		found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
		if len(found) == 0 {
			return nil, errNoPostgres
		}
		p.pgCtl = found[len(found)-1]
	}
	if p.dir, err = os.MkdirTemp("", "sluice-postgres"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()
	if os.Geteuid() == 0 {
		if err := p.disown(); err != nil {
			return nil, err
		}
	}
	if err := p.control("init", "-o", "--auth=trust --username=bench --no-sync"); err != nil {
		return nil, err
	}
	return p, p.control("start", "-l", filepath.Join(p.dir, "log"), "-o", "-h '' -c fsync=off -c max_connections=200 -k "+p.dir)
}

// disown gives the server's folder to the user nobody, who then runs it.
func (p *postgres) disown() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // numbers on every Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(p.dir, uid, gid)
}

func (p *postgres) control(args ...string) error {
	cmd := exec.Command(p.pgCtl, append(args, "-D", filepath.Join(p.dir, "data"))...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_ctl %s: %w\n%s", args[0], err, output)
	}
	return nil
}

func (p *postgres) dataSource() string { return "user=bench dbname=postgres host=" + p.dir }

func (p *postgres) stop() {
	_ = p.control("stop", "-m", "immediate") // fails only if it never started
	_ = os.RemoveAll(p.dir)
}
