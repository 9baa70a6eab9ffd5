package security

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// login is one SASL mechanism with its secret.
type login struct {
	mechanism      string
	user, password string
	// tokens is set for OAUTHBEARER, in place of user and password.
	tokens *tokens
}

func (s settings) login() (*login, error) {
	chosen, err := s.choice(mechanism, sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512, sarama.SASLTypeOAuth)
	if err != nil {
		return nil, err
	}
	options, err := jaasOptions(s.get(jaas))
	if err != nil {
		return nil, err
	}
	l := &login{mechanism: chosen, user: options["username"], password: options["password"]}
	if chosen == sarama.SASLTypeOAuth {
		l.tokens, err = s.tokens(options)
	} else if l.user == "" || l.password == "" {
		err = fmt.Errorf(`%s needs the options username="..." and password="..." for %s`, jaas.Name, chosen)
	}
	return l, err
}

func (l *login) apply(ctx context.Context, config *sarama.Config) error {
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Version, sasl.Mechanism = true, sarama.SASLHandshakeV1, sarama.SASLMechanism(l.mechanism)
	sasl.User, sasl.Password = l.user, l.password
	switch l.mechanism {
	case sarama.SASLTypeSCRAMSHA256:
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA256} }
	case sarama.SASLTypeSCRAMSHA512:
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: scram.SHA512} }
	case sarama.SASLTypeOAuth:
		sasl.TokenProvider = l.tokens
		// sarama asks for the token without a context, so it is fetched first.
		_, err := l.tokens.get(ctx)
		return err
	}
	return nil
}

type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

// Begin implements sarama.SCRAMClient. Kafka takes passwords without SASLprep.
func (c *scramClient) Begin(user, password, authzID string) error {
	client, err := c.hash.NewClientUnprepped(user, password, authzID)
	if err != nil {
		return errors.New("the user name or password is not fit for SCRAM")
	}
	c.ClientConversation = client.NewConversation()
	return nil
}
