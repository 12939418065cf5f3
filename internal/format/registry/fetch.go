package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/mullion/mullion/config"
	"github.com/mullion/mullion/internal/format/avro"
	"github.com/mullion/mullion/internal/format/protobuf"
)

// maxReferences bounds all that one schema refers to, however indirectly.
const maxReferences = 1000

var errManyReferences = fmt.Errorf("it has more than %d references", maxReferences)

// schema waits until it knows what an id stands for, in a record that was written at the given time.
func (c *Client) schema(ctx context.Context, id int32, written time.Time) (found *schema, err error) {
	err = c.persist(ctx, func() (err error) {
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if found = c.cache.get(id, written); found != nil {
			return nil
		}
		if found, err = c.fetch(ctx, id); err != nil {
			return err
		}
		if found.premature(written) {
			return fmt.Errorf("a new record %w", found.problem)
		}
		c.cache.put(found)
		return nil
	})
	return found, err
}

func (c *Client) fetch(ctx context.Context, id int32) (*schema, error) {
	absent := func(what string) *schema {
		return &schema{id: id, problem: fmt.Errorf("names the schema %d, %s", id, what), missed: time.Now()}
	}
	if id <= 0 {
		return &schema{id: id, problem: fmt.Errorf("names the schema %d, which is not an id", id)}, nil
	}
	root, err := c.api.SchemaByID(ctx, int(id))
	switch {
	case isAbsent(err):
		return absent("which the registry does not have"), nil
	case err != nil:
		return nil, err
	case root.Schema == "":
		return nil, fmt.Errorf("the answer for the id %d holds no schema", id)
	}
	g := gathering{client: c, seen: map[string]bool{}}
	switch err := g.gather(ctx, root); {
	case isAbsent(err):
		return absent("one of whose references the registry does not have"), nil
	case errors.Is(err, errManyReferences):
		return &schema{id: id, problem: unreadable(id, err)}, nil
	case err != nil:
		return nil, err
	}
	return g.compile(id, root), nil
}

func unreadable(id int32, cause error) error {
	return fmt.Errorf("names the schema %d, which cannot be read: %.300q", id, cause.Error())
}

// A gathering collects references, each after those that it needs. Of two
// versions under one name the first counts, as it does for the serializers.
type gathering struct {
	client       *Client
	seen         map[string]bool
	names, texts []string
}

func (g *gathering) gather(ctx context.Context, s sr.Schema) error {
	for _, reference := range s.References {
		if g.seen[reference.Name] {
			continue
		}
		if g.seen[reference.Name] = true; len(g.seen) > maxReferences {
			return errManyReferences
		}
		// Records outlive the versions that they were written with.
		found, err := g.client.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return err
		}
		if found.Schema.Schema == "" {
			return fmt.Errorf("the answer for the subject %q holds no schema", reference.Subject)
		}
		if err := g.gather(ctx, found.Schema); err != nil {
			return err
		}
		g.names, g.texts = append(g.names, reference.Name), append(g.texts, found.Schema.Schema)
	}
	return nil
}

func (g *gathering) compile(id int32, root sr.Schema) *schema {
	s, imports := &schema{id: id, size: len(root.Schema)}, map[string]string{}
	for i, text := range g.texts {
		s.size, imports[g.names[i]] = s.size+len(text), text
	}
	var err error
	switch root.Type {
	case sr.TypeAvro:
		var parsed *avro.Schema
		parsed, err = avro.Parse(root.Schema, g.texts...)
		s.format, s.read = config.Avro, parsed.Read
	case sr.TypeProtobuf:
		var parsed *protobuf.Schema
		parsed, err = protobuf.Parse(root.Schema, imports)
		s.format, s.read = config.Protobuf, parsed.Read
	default:
		err = errors.New("it is neither Avro nor Protobuf")
	}
	if err != nil {
		return &schema{id: id, problem: unreadable(id, err)}
	}
	return s
}
