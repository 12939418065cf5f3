// Package protobuf decodes Protobuf by its writer's schema, and writes
// rows as Protobuf. Both begin with the registry's message indexes: a count,
// and the positions that lead from a file to one of its messages, all zigzag
// varints. A count of zero stands for the first message.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/mullion/mullion/internal/format"
)

// A Schema is a writer's file. It is safe for concurrent use.
type Schema struct{ file protoreflect.FileDescriptor }

// Parse compiles a file, given those that it imports by their paths.
func Parse(text string, imports map[string]string) (*Schema, error) {
	const root = "(schema)"
	compiler := protocompile.Compiler{
		MaxParallelism: 1,
		Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			if path == root {
				return open(path, text)
			}
			for _, files := range []map[string]string{imports, knownFiles} {
				if text, found := files[path]; found {
					return open(path, text)
				}
			}
			return protocompile.SearchResult{}, fmt.Errorf("%s is imported, but is not among the references", format.Quote(path))
		})),
	}
	files, err := compiler.Compile(context.Background(), root)
	if err != nil {
		return nil, err
	}
	file, err := rebuild(files[0], new(protoregistry.Files))
	if err != nil {
		return nil, err
	}
	return &Schema{file: file}, nil
}

// rebuild returns a file as the runtime's own descriptors, which are validated
// and indexed. The compiler's work each property out whenever it is asked for.
func rebuild(file protoreflect.FileDescriptor, built *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if done, err := built.FindFileByPath(file.Path()); err == nil {
		return done, nil
	}
	for i := range file.Imports().Len() {
		if _, err := rebuild(file.Imports().Get(i).FileDescriptor, built); err != nil {
			return nil, err
		}
	}
	done, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), built)
	if err != nil {
		return nil, err
	}
	return done, built.RegisterFile(done)
}

// open takes either form in which clients register a file: its source, or its descriptor in base64.
func open(path, text string) (protocompile.SearchResult, error) {
	file := &descriptorpb.FileDescriptorProto{}
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(serialized, file) == nil {
		file.Name = &path
		nameForJSON(file.MessageType)
		return protocompile.SearchResult{Proto: file}, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	file = parsed.FileDescriptorProto()
	normalizeMaps(file.MessageType)
	return protocompile.SearchResult{Proto: file}, nil
}

// nameForJSON fills in what generated code leaves out of its descriptor, and
// the compiler would take for many fields with one name. Nothing reads these names.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.Field {
			field.JsonName = field.Name
		}
		nameForJSON(message.NestedType)
	}
}

// normalizeMaps handles both spellings of a map in a registry. The entry that
// map<K, V> implies goes last, since message indexes count what the text
// declares. One that is spelt out, which a compiler refuses, becomes an entry.
func normalizeMaps(messages []*descriptorpb.DescriptorProto) {
	var declared, implied []*descriptorpb.DescriptorProto
	for _, message := range messages {
		if message.GetOptions().GetMapEntry() {
			implied = append(implied, message)
			continue
		}
		declared = append(declared, message)
		for _, option := range message.GetOptions().GetUninterpretedOption() {
			if option.GetName()[0].GetNamePart() == "map_entry" {
				message.Options = &descriptorpb.MessageOptions{MapEntry: proto.Bool(option.GetIdentifierValue() == "true")}
			}
		}
		normalizeMaps(message.NestedType)
	}
	copy(messages, append(declared, implied...))
}

var errNoMessage = errors.New("does not begin with the indexes of a message in its schema")

// message reads the message indexes.
func (s *Schema) message(data []byte) (found protoreflect.MessageDescriptor, rest []byte, err error) {
	indexes, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, format.MaxDepth)
	if err != nil {
		return nil, nil, errNoMessage
	}
	messages := s.file.Messages()
	for _, index := range indexes {
		if index < 0 || index >= messages.Len() {
			return nil, nil, errNoMessage
		}
		found = messages.Get(index)
		messages = found.Messages()
	}
	return found, rest, nil
}
