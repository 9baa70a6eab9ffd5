package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// ACL is one rule on one resource.
type ACL = sarama.AclCreation

// TopicACLs lists the rules on topics. A cluster without an authorizer has none.
func (c *Cluster) TopicACLs(ctx context.Context) (acls []ACL, err error) {
	request := &sarama.DescribeAclsRequest{Version: 1,
		ResourceType: sarama.AclResourceTopic, ResourcePatternTypeFilter: sarama.AclPatternAny,
		Operation: sarama.AclOperationAny, PermissionType: sarama.AclPermissionAny}
	err = retry(ctx, func() error {
		reply, err := askAny(ctx, c, (*sarama.Broker).DescribeAcls, request)
		if err != nil || reply.Err == sarama.ErrSecurityDisabled {
			return err
		}
		for _, resource := range reply.ResourceAcls {
			for _, acl := range resource.Acls {
				acls = append(acls, ACL{Resource: resource.Resource, Acl: *acl})
			}
		}
		return explain("list ACLs", reply.Err, reply.ErrMsg)
	})
	return acls, err
}

// CreateACLs adds rules. One that exists is no error.
func (c *Cluster) CreateACLs(ctx context.Context, acls []ACL) error {
	request := &sarama.CreateAclsRequest{Version: 1}
	for i := range acls {
		request.AclCreations = append(request.AclCreations, &acls[i])
	}
	var refusal error
	err := retry(ctx, func() error {
		_, err := askAny(ctx, c, func(b *sarama.Broker, request *sarama.CreateAclsRequest) (*sarama.CreateAclsResponse, error) {
			// sarama makes an error of a refusal, which would count against the broker.
			reply, err := b.CreateAcls(request)
			if reply == nil {
				return nil, err
			}
			for _, result := range reply.AclCreationResponses {
				if refusal == nil {
					refusal = explain("create ACLs", result.Err, result.ErrMsg)
				}
			}
			return reply, nil
		}, request)
		return err
	})
	if err != nil {
		return fmt.Errorf("create ACLs: %w", err)
	}
	return refusal
}
