apiVersion: v2
name: toolbox
description: Helpers that a release's record does not keep.
type: library
version: 1.0.0
