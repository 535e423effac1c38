# yaml-language-server: $schema=spec.schema.json
#
# Which Ethos-U55, and how much SRAM, for three always-on models?
#   ethosu-dse run sweeps/u55.yaml
#   ethosu-dse run sweeps/u55.yaml --model my_model.tflite
name: u55                      # results go to results/u55

workloads:                     # they take turns on one NPU, and share its SRAM
  - zoo:ds_cnn                 # built-in topologies with synthetic weights: `ethosu-dse list zoo`
  - zoo:resnet8
  - model: zoo:mobilenet_v1    # or a path or glob, relative to this file
    width: 0.25
    input_size: 96
    # deadline: 20 ms

# headroom: {time: 20%, sram: 30%, flash: 30%}  # growth to allow for; by default only the time's
# config: [my_soc.ini]         # your own vela.ini files
# sram_reserve: 4 KiB          # kept for the application: its stack and its buffers

space:                         # each axis takes one value, a list or a range
  accelerator: [ethos-u55-32, ethos-u55-64, ethos-u55-128, ethos-u55-256]
  system: Ethos_U55_High_End_Embedded    # `ethosu-dse list systems`
  memory_mode: [Shared_Sram, Sram_Only]  # weights in flash, or in SRAM too
  resident_weights: [false, true]        # or those that save the most stay in spare SRAM
  sram:                                  # or `auto`, for every size at which the schedule changes
    - {from: 16 KiB, to: 128 KiB, step: 8 KiB}
    - {from: 160 KiB, to: 1 MiB, step: 32 KiB}
  strategy: [Size, Balanced, Performance]
  # clock: [200 MHz, 400 MHz]
  # flash_bandwidth: [50 MB/s, 200 MB/s]

objectives: [latency, sram, macs]
# constraints: {latency: <= 10 ms}
