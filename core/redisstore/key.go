package redisstore

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
)

const (
	// formatVersion is in every key. A release that cannot read or keep these values must raise it.
	formatVersion = 1
	digestLen     = 16
	clusterSlots  = 16384
)

// A partition is the keys that share a hash tag.
type partition struct {
	prefix   string
	routeKey string // is never written: see scriptCall
	lane     *lane
}

func newPartition(prefix, tag string) partition {
	prefix = fmt.Sprintf("%s:v%d:{%s}:", prefix, formatVersion, tag)
	return partition{prefix: prefix, routeKey: prefix + "route"}
}

// An address is where a user's key is kept: its Redis key, and the partition that has it.
type address struct {
	key       string
	partition *partition
	userKey   string // only for limits that warn, whose event may have to come after the caller has left
}

// locate hashes the user's key, which may be a secret and of any length.
func (s *Store) locate(limiter, key string) address {
	digest := sha256.Sum256([]byte(key))
	p := s.partitions[int(binary.BigEndian.Uint16(digest[:]))%len(s.partitions)]
	text := append(append(append(make([]byte, 0, 128), p.prefix...), limiter...), ':')
	return address{key: string(base64.RawURLEncoding.AppendEncode(text, digest[:digestLen])), partition: p}
}

// hashTags returns a tag for each partition. The slots are cut into equal ranges, and each partition's
// tag is the first number that hashes to the middle third of its range. So masters with equal runs of
// slots get as even a share as can be.
func hashTags(partitions int) []string {
	tags := make([]string, partitions)
	for n, found := 0, 0; found < partitions; n++ {
		tag := strconv.Itoa(n)
		if third := slotOf(tag) * 3 * partitions / clusterSlots; third%3 == 1 && tags[third/3] == "" {
			tags[third/3] = tag
			found++
		}
	}
	return tags
}

// slotOf is Redis Cluster's hash: CRC-16/XMODEM, which neither the standard library nor go-redis exports.
func slotOf(tag string) int {
	var crc uint16
	for _, b := range []byte(tag) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc % clusterSlots)
}
