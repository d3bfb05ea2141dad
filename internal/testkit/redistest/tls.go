package redistest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"
)

// A TLSServer is a Server that also takes TLS connections, on a port of their own.
type TLSServer struct {
	*Server
	tlsAddr, certDir string
	roots            *x509.CertPool
}

// StartTLS runs a server with TLS, and any more lines of configuration.
func StartTLS(config ...string) (_ *TLSServer, err error) {
	web := httptest.NewTLSServer(nil) // for its certificate, which is valid for loopback
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return nil, err
	}
	port := freePort()
	s := &TLSServer{tlsAddr: net.JoinHostPort(host, port), roots: x509.NewCertPool()}
	s.roots.AddCert(web.Certificate())
	if s.certDir, err = os.MkdirTemp("", "sluice-tls-"); err != nil {
		return nil, err
	}
	file := filepath.Join(s.certDir, "server.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err = os.WriteFile(file, both, 0o600); err == nil {
		s.Server, err = StartWith(append(config, "tls-port "+port, "tls-cert-file "+file, "tls-key-file "+file, "tls-auth-clients no")...)
	}
	if err != nil {
		os.RemoveAll(s.certDir)
		return nil, err
	}
	return s, nil
}

// Client returns a new client that uses TLS, with default options otherwise.
func (s *TLSServer) Client() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.tlsAddr, TLSConfig: &tls.Config{RootCAs: s.roots}})
}

// Close kills the server and removes its files.
func (s *TLSServer) Close() {
	s.Server.Close()
	os.RemoveAll(s.certDir)
}
