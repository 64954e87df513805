apiVersion: v2
name: shop
description: Prints its values in the ways that public charts do, for the trial of values keys.
version: 1.0.0
appVersion: 2.4.1
dependencies:
  - {name: toolbox, version: 1.0.0}
