package redistest

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// A Cluster is a Redis Cluster. Its first three nodes share the slots equally, in order.
type Cluster struct{ Nodes []*Server }

// StartCluster runs three masters and waits until they serve every slot.
func StartCluster() (*Cluster, error) {
	c := new(Cluster)
	if err := c.form(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form() error {
	for i := range clusterMasters {
		node, err := c.addNode()
		if err != nil {
			return err
		}
		first, next := i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters
		if err := node.Admin.ClusterAddSlotsRange(context.Background(), first, next-1).Err(); err != nil {
			return err
		}
	}
	return c.awaitAll("the cluster to form", knowsEverySlot)
}

func knowsEverySlot(ctx context.Context, node *redis.Client) bool {
	return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok")
}

func (c *Cluster) addNode() (*Server, error) {
	ctx := context.Background()
	node, err := StartWith("cluster-enabled yes", "repl-diskless-sync-delay 0")
	if err != nil {
		return nil, err
	}
	others := c.Nodes
	c.Nodes = append(c.Nodes, node)
	// Masters with distinct epochs need not settle a tie before a slot can move.
	if err := node.Admin.Do(ctx, "cluster", "set-config-epoch", len(c.Nodes)).Err(); err != nil {
		return nil, err
	}
	for _, other := range others {
		if err := other.Admin.ClusterMeet(ctx, host, node.port).Err(); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// AddReplica adds a node that follows the master, and waits until it has caught up.
func (c *Cluster) AddReplica(master *Server) (*Server, error) {
	replica, err := c.addNode()
	if err != nil {
		return nil, err
	}
	if err := Await("the replica to meet its master", func() bool {
		return replica.Admin.ClusterReplicate(context.Background(), master.NodeID()).Err() == nil
	}); err != nil {
		return nil, err
	}
	if err := c.awaitAll("every node to know the replica", func(ctx context.Context, node *redis.Client) bool {
		return knowsEverySlot(ctx, node) && strings.Contains(node.ClusterNodes(ctx).Val(), "slave "+master.NodeID())
	}); err != nil {
		return nil, err
	}
	return replica, replica.awaitSync()
}

func (c *Cluster) awaitAll(what string, done func(context.Context, *redis.Client) bool) error {
	for _, node := range c.Nodes {
		if err := Await(what, func() bool { return done(context.Background(), node.Admin) }); err != nil {
			return err
		}
	}
	return nil
}

// NodeID returns a cluster node's name.
func (s *Server) NodeID() string { return s.Admin.ClusterMyID(context.Background()).Val() }

// Addrs returns the nodes' addresses.
func (c *Cluster) Addrs() []string { return addrs(c.Nodes) }

// Client returns a new client with default options.
func (c *Cluster) Client() *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs()})
}

// Close stops every node.
func (c *Cluster) Close() { closeAll(c.Nodes...) }

func addrs(servers []*Server) (all []string) {
	for _, s := range servers {
		all = append(all, s.Addr)
	}
	return all
}

func closeAll(servers ...*Server) {
	for _, s := range servers {
		if s != nil {
			s.Close()
		}
	}
}
