# yaml-language-server: $schema=spec.schema.json
#
# Our own compiler's quality: the zoo on every family and in every memory mode, at both ends of the staircase.
# `make nightly` compares it with results/baseline, and `make baseline` accepts it.
name: nightly

workloads:
  - zoo:ds_cnn
  - zoo:resnet8
  - zoo:autoencoder
  - zoo:mobilenet_v1
  - {model: zoo:mobilenet_v2, width: 0.35, input_size: 96}

together: false   # each model has the whole chip, so that none moves another's pick

space:
  accelerator: [ethos-u55-32, ethos-u55-64, ethos-u55-128, ethos-u55-256, ethos-u65-256, ethos-u65-512,
                ethos-u85-256, ethos-u85-1024]
  memory_mode: [Shared_Sram, Sram_Only, Dedicated_Sram]   # a U55's default system has no DRAM: those points are invalid
  sram: 8 MiB                                             # holds every schedule, so the strategies pick the two ends
  strategy: [Size, Performance]

steps: 2
