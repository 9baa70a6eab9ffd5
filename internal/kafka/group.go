package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

const (
	groupProtocol = "lifeboat"
	// sessionTimeout is the shortest that a broker allows by default.
	sessionTimeout = 6 * time.Second
	// rollCallTimeout is how long a rebalance waits for a member before it drops it.
	rollCallTimeout = 2 * time.Second
)

// Membership is a place in a Kafka group whose members only learn of each other. It is for one goroutine.
type Membership struct {
	cluster     *Cluster
	group, name string
	coordinator string
	id          string
	generation  int32
	// members is nil while this one has to join.
	members []string
	joins   int
}

// NewMembership contacts nothing. The name, which has no spaces, is what the others see.
func (c *Cluster) NewMembership(group, name string) *Membership {
	return &Membership{cluster: c, group: group, name: name}
}

// Beat joins or keeps the place, and returns the members' names in order. Call it a few times a second.
func (m *Membership) Beat(ctx context.Context) ([]string, error) {
	err := m.call(ctx, func() error {
		for {
			err := m.step(ctx)
			switch {
			case errors.Is(err, sarama.ErrUnknownMemberId):
				m.id, m.members = "", nil
			case errors.Is(err, sarama.ErrRebalanceInProgress), errors.Is(err, sarama.ErrIllegalGeneration), errors.Is(err, sarama.ErrMemberIdRequired):
				m.members = nil
			default:
				return err
			}
		}
	})
	return m.members, err
}

// CallRoll makes the next Beat start a rebalance, which finds a dead member sooner than its session would end.
func (m *Membership) CallRoll() { m.members = nil }

// Vacant reports whether the group has no members.
func (m *Membership) Vacant(ctx context.Context) (vacant bool, err error) {
	err = m.call(ctx, func() error {
		request := &sarama.DescribeGroupsRequest{Version: 4, Groups: []string{m.group}}
		reply, err := ask(ctx, m.cluster, m.coordinator, (*sarama.Broker).DescribeGroups, request)
		if err != nil {
			return err
		}
		if len(reply.Groups) != 1 {
			return errNoAnswer
		}
		vacant = len(reply.Groups[0].Members) == 0
		return check(reply.Groups[0].Err)
	})
	return vacant && err == nil, err
}

// Leave tells the others at once. If it fails, they find out when the session ends.
func (m *Membership) Leave(ctx context.Context) {
	if m.id != "" {
		_ = m.call(ctx, func() error {
			request := &sarama.LeaveGroupRequest{Version: 2, GroupId: m.group, MemberId: m.id}
			_, err := ask(ctx, m.cluster, m.coordinator, (*sarama.Broker).LeaveGroup, request)
			return err
		})
	}
}

// call runs requests against the group's coordinator, following it when it moves.
func (m *Membership) call(ctx context.Context, requests func() error) error {
	err := retry(ctx, func() (err error) {
		if m.coordinator == "" {
			if m.coordinator, err = m.cluster.coordinator(ctx, sarama.CoordinatorGroup, m.group); err != nil {
				return err
			}
		}
		if err = requests(); err != nil {
			m.coordinator = ""
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("take part in group %s: %w", m.group, err)
	}
	return nil
}

func (m *Membership) step(ctx context.Context) error {
	if m.members == nil {
		return m.join(ctx)
	}
	request := &sarama.HeartbeatRequest{Version: 3, GroupId: m.group, GenerationId: m.generation, MemberId: m.id}
	reply, err := ask(ctx, m.cluster, m.coordinator, (*sarama.Broker).Heartbeat, request)
	if err != nil {
		return err
	}
	return check(reply.Err)
}

func (m *Membership) join(ctx context.Context) error {
	request := &sarama.JoinGroupRequest{
		Version: 5, GroupId: m.group, MemberId: m.id, ProtocolType: groupProtocol,
		SessionTimeout: int32(sessionTimeout.Milliseconds()), RebalanceTimeout: int32(rollCallTimeout.Milliseconds()),
	}
	// A broker rebalances for a known member only if its metadata has changed.
	m.joins++
	request.AddGroupProtocol("roll-1", fmt.Appendf(nil, "%s %d", m.name, m.joins))
	joined, err := ask(ctx, m.cluster, m.coordinator, (*sarama.Broker).JoinGroup, request)
	if err != nil {
		return err
	}
	if joined.MemberId != "" {
		m.id = joined.MemberId
	}
	if err := check(joined.Err); err != nil {
		return err
	}
	m.generation = joined.GenerationId
	return m.shareRoll(ctx, joined.Members)
}

// shareRoll gives everyone the list, which the broker shows to one member only.
func (m *Membership) shareRoll(ctx context.Context, members []sarama.GroupMember) error {
	var names []string
	for _, member := range members {
		name, _, _ := strings.Cut(string(member.Metadata), " ")
		names = append(names, name)
	}
	slices.Sort(names)
	request := &sarama.SyncGroupRequest{Version: 3, GroupId: m.group, GenerationId: m.generation, MemberId: m.id}
	for _, member := range members {
		request.AddGroupAssignment(member.MemberId, []byte(strings.Join(names, " ")))
	}
	reply, err := ask(ctx, m.cluster, m.coordinator, (*sarama.Broker).SyncGroup, request)
	if err != nil {
		return err
	}
	if err := check(reply.Err); err != nil {
		return err
	}
	m.members = strings.Split(string(reply.MemberAssignment), " ")
	return nil
}
