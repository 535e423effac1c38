# yaml-language-server: $schema=spec.schema.json
#
# The Ethos-U85, compiled and estimated by Vela, which comes with the `vela` extra: see docs/install.md.
# Our replay does not know this NPU, so do not compare these cycles closely with those of a U55 or U65 sweep.
name: u85

workloads:
  - model: zoo:mobilenet_v2
    width: 0.35
    input_size: 128

space:
  compiler: vela
  accelerator: [ethos-u85-128, ethos-u85-256, ethos-u85-512, ethos-u85-1024, ethos-u85-2048]
  system: Ethos_U85_SYS_DRAM_Mid
  memory_mode: Dedicated_Sram
  sram: [32 KiB, 64 KiB, 128 KiB, 256 KiB]

objectives: [latency, sram, macs]
