package redisstore

// A take that is admitted from the local copy, because Redis was slow, is owed to Redis. Unless it has
// been sent and fits, it goes there as a charge that needs no room. Its caller's receipt is the request
// itself, through which a refund follows the charge.

// A debt is what has become of an owed take.
type debt struct {
	owed    bool
	charged bool  // on Redis, and the request's call now has the results from there
	refund  int64 // that waits for the charge
}

// settleDebt follows up Redis's reply to an owed request. It needs r.mu.
func (r *request) settleDebt() {
	if r.charged = r.verb == settle || r.call.Admitted; !r.charged {
		for i, lim := range r.set.Limits {
			if !lim.Shadow {
				r.call.Results[i].Wait = 0
			}
		}
		r.post()
	} else if r.refund != 0 || r.set.HasSemaphore { // if its caller took slots, they are in the local count already
		r.backend.unattended(r.call, r.address, r.refund).post()
	}
}

// refundDebt has Redis lower the charge of an owed take, once it has made it.
func (r *request) refundDebt(delta int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refund = delta; r.charged {
		r.backend.unattended(r.call, r.address, delta).post()
	}
}
