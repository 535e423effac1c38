# yaml-language-server: $schema=spec.schema.json
#
# A battery doorbell: which NPU, how much SRAM and how much MRAM? docs/sizing.md walks through it.
#   ethosu-dse size sweeps/doorbell.yaml
name: doorbell

workloads:                     # put your own files in place of the zoo's
  - name: wake                 # the wake word
    model: zoo:ds_cnn
    rate: 10 Hz
  - name: denoise              # a frame of sound every 10 ms; its state lasts from one to the next
    model: zoo:dtln
    rate: 100 Hz
  - name: person
    model: zoo:mobilenet_v1
    rate: 5 Hz
    preserve_inputs: true      # the application still needs the frame afterwards
    interruptible: true
  - name: face
    model: zoo:mobilenet_v1
    width: 0.35
    input_size: 192
    after: person
    probability: 2%
    interruptible: true        # it is cut into pieces, between which the sound is served
  - name: classify
    model: zoo:mobilenet_v2
    width: 0.35
    input_size: 160
    after: face
    interruptible: true

chains:
  - {name: visitor, path: [person, face, classify], deadline: 150 ms}

headroom: {time: 30%, sram: 30%, flash: 30%}   # the models will grow

memories:                      # each workload's weights go where they serve the deadlines best
  mram: {kind: mram, size: [512 KiB, 1 MiB]}
  ospi: {kind: serial_flash, bandwidth: 50 MB/s}

space:
  accelerator: [ethos-u55-32, ethos-u55-64, ethos-u55-128]
  system: Ethos_U55_Deep_Embedded              # 200 MHz, with SRAM at 1.6 GB/s
  memory_mode: Shared_Sram
  resident_weights: [false, true]              # SRAM may hold some weights for good
