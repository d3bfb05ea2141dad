// Package localredis gives a benchmark a Redis store of its own.
package localredis

import (
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// A Redis is a server on loopback, and a store on it with default options.
type Redis struct {
	Server *redistest.Server
	Store  *redisstore.Store
	client *redis.Client
}

// Start needs redis-server.
func Start() (*Redis, error) {
	server, err := redistest.Start()
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	return &Redis{server, redisstore.New(client, redisstore.Options{}), client}, nil
}

// Close closes the store, and then what it needs.
func (r *Redis) Close() {
	r.Store.Close()
	r.client.Close()
	r.Server.Close()
}
