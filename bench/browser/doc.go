// Package browser tests the admin page in Chromium. It is in this module to keep the browser's driver
// out of the library's go.mod.
//
// To keep screenshots, name a directory: go test ./browser -screenshots /tmp
package browser
