# yaml-language-server: $schema=spec.schema.json
#
# The Ethos-U85 beside DRAM: what do more MACs, a larger SRAM cache and 2:4 sparsity buy?
name: u85

workloads:
  - {name: dense, model: zoo:mobilenet_v2, width: 0.35, input_size: 128}
  - {name: sparse, model: zoo:mobilenet_v2, width: 0.35, input_size: 128, sparse_2_4: true}

together: false   # they are alternatives, so each has the whole chip

space:
  accelerator: [ethos-u85-128, ethos-u85-256, ethos-u85-512, ethos-u85-1024, ethos-u85-2048]
  system: Ethos_U85_SYS_DRAM_Mid
  memory_mode: Dedicated_Sram
  sram: [32 KiB, 64 KiB, 128 KiB, 256 KiB]

objectives: [latency, sram, macs]
