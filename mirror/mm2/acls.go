package mm2

import (
	"context"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// syncACLs adds the rules that the copies lack. It removes none.
func (l link) syncACLs(ctx context.Context, topics []string) error {
	sources, err := l.source.TopicACLs(ctx)
	wanted := l.policy.aclsOfCopies(topics, sources)
	if err != nil || len(wanted) == 0 {
		return mirror.Source.Wrap(err)
	}
	existing, err := l.target.TopicACLs(ctx)
	if err != nil {
		return mirror.Target.Wrap(err)
	}
	has := map[kafka.ACL]bool{}
	for _, acl := range existing {
		has[acl] = true
	}
	if wanted = slices.DeleteFunc(wanted, func(acl kafka.ACL) bool { return has[acl] }); len(wanted) == 0 {
		return nil
	}
	return mirror.Target.Wrap(l.target.CreateACLs(ctx, wanted))
}

// aclsOfCopies lets nobody write to a copy. A grant must name its topic, but a
// denial to read counts by any pattern, or the copy would be more open than its source.
func (p policy) aclsOfCopies(topics []string, sources []kafka.ACL) (copies []kafka.ACL) {
	for _, acl := range sources {
		allows, prefixed := acl.PermissionType == sarama.AclPermissionAllow, acl.ResourcePatternType == sarama.AclPatternPrefixed
		if allows && acl.Operation == sarama.AclOperationWrite {
			continue
		}
		// A wide denial of more than reading could lock the mirror out.
		if (allows || prefixed || acl.ResourceName == "*") && acl.Operation == sarama.AclOperationAll {
			acl.Operation = sarama.AclOperationRead
		}
		for _, topic := range topics {
			covers := prefixed && strings.HasPrefix(topic, acl.ResourceName) || !prefixed && acl.ResourceName == "*"
			if !prefixed && acl.ResourceName == topic || covers && !allows && acl.Operation == sarama.AclOperationRead {
				copies = append(copies, kafka.ACL{Acl: acl.Acl,
					ResourceType: sarama.AclResourceTopic, ResourceName: p.rename(topic), ResourcePatternType: sarama.AclPatternLiteral})
			}
		}
	}
	return copies
}
