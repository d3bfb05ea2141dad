package redistest

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a crashed test from leaving its servers behind.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
