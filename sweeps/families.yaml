# yaml-language-server: $schema=spec.schema.json
#
# A U55, a U65 or a U85? One compiler and one replay put all three on one front.
name: families

workloads:
  - zoo:resnet8
  - {model: zoo:mobilenet_v2, width: 0.35, input_size: 96}

space:
  accelerator: [ethos-u55-128, ethos-u55-256, ethos-u65-256, ethos-u65-512, ethos-u85-128, ethos-u85-256, ethos-u85-512]
  system: Ethos_U85_SYS_DRAM_Low   # one clock and one DRAM for all; each NPU gets what its own ports can carry
  dram_bandwidth: 3.75 GB/s
  memory_mode: Shared_Sram
  sram: [64 KiB, 128 KiB, 256 KiB]

objectives: [latency, sram, area]
