package ray

import (
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// dialTimeout is short, because signals wait during a dial.
	dialTimeout = time.Second
	// tries is how often a start or a dial must fail before the failure counts.
	tries = 3
)

// work joins the cluster, and stays for as long as the raylet does.
func (n *node) work() error {
	raylet, err := n.join()
	if err != nil {
		return err
	}
	say("joined the cluster at %s with %d NPUs", n.address(), n.npus)
	if err := n.children.await(forever, raylet); err != nil {
		return err
	}
	for range tries {
		if n.dialHead() == nil {
			return rayletError(raylet)
		}
		if err := n.children.await(retryInterval); err != nil {
			return err
		}
	}
	// A raylet exits about a minute after its head. That must not hide how the leader has ended.
	say("the head has gone, so this Worker has no more work")
	return nil
}

func (n *node) join() (*child, error) {
	for try := 1; ; try++ {
		if err := n.awaitHead(); err != nil {
			return nil, err
		}
		raylet, err := n.start()
		if err == nil || errors.Is(err, errTerminated) || try == tries {
			return raylet, err
		}
		// The head opens its port before it is ready, and can be slow while many Workers join.
		say("trying again, because %v", err)
		n.children.endAll()
		if err := n.children.await(retryInterval); err != nil {
			return nil, err
		}
	}
}

// awaitHead returns when the head's port is open. `ray start` would give up long before an image has been pulled.
func (n *node) awaitHead() error {
	var reminder reminder
	for begun := time.Now(); ; {
		err := n.dialHead()
		if err == nil {
			return nil
		}
		if time.Since(begun) >= n.joinTimeout {
			return fmt.Errorf("timed out: cannot reach Ray's head in the leader's pod: %w; %s", err, n.timeoutAdvice())
		}
		reminder.say("waiting for Ray's head at " + n.address())
		if err := n.children.await(retryInterval); err != nil {
			return err
		}
	}
}

func (n *node) dialHead() error {
	connection, err := net.DialTimeout("tcp", n.address(), dialTimeout)
	if err != nil {
		return err
	}
	return connection.Close()
}
