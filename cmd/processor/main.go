// Command processor runs Mullion pipelines.
package main

import (
	"github.com/mullion/mullion/cli"
	"github.com/mullion/mullion/pipeline"
)

func main() { cli.Main(pipeline.Functions{}) }
