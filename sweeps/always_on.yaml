# yaml-language-server: $schema=spec.schema.json
#
# An always-on chip: which Ethos-U55, how much SRAM, and how fast a flash? docs/sizing.md walks through it.
#   ethosu-dse size sweeps/always_on.yaml
name: always_on

workloads:                     # put your own files in place of the zoo's
  - name: kws                  # keyword spotting
    model: zoo:ds_cnn
    rate: 10 Hz
  - name: vww                  # visual wake words
    model: zoo:mobilenet_v1
    rate: 5 Hz
  - name: resnet8              # on demand, and it may have to wait for one of the others
    model: zoo:resnet8
    deadline: 5 ms

space:
  accelerator: [ethos-u55-32, ethos-u55-64, ethos-u55-128, ethos-u55-256]
  system: Ethos_U55_Deep_Embedded        # 200 MHz, with SRAM at 1.6 GB/s
  memory_mode: [Shared_Sram, Sram_Only]  # weights in flash, or in SRAM too
  resident_weights: [false, true]        # or those that save the most stay in spare SRAM
  flash_bandwidth: [25 MB/s, 50 MB/s, 100 MB/s, 200 MB/s]
  sram: auto                             # every size at which a schedule changes

# technology: my_node.yaml               # your own coefficients of area and energy
# weights: {area: 1, flash_bandwidth: 0.5}   # without them, the least area wins
