# The chips that need no file. docs/chips.md explains the keys, which are also those of a user's own file.
# A memory's figures are those of the chip's built-in system, and a test holds them to it.

alif-e3-hp:
  description: Alif Ensemble E3, high-performance subsystem
  accelerator: ethos-u55-256
  system: Alif_HP_MRAM
  sram: 13824 KiB
  memories: &alif-memories
    mram: {kind: mram, size: 5632 KiB, bandwidth: 387.2 MB/s, latency: 150 ns, burst: 16}
    ospi: &alif-ospi {kind: serial_flash, bandwidth: 166.4 MB/s, latency: 270 ns, burst: 16}
  source: &alif-source alplabai/alp-sdk, a summary of Alif's data sheets; Alif's ensemble_vela.ini
  caveat: &alif-caveat the SRAM is that of the largest part, with its TCMs
alif-e3-he:
  description: Alif Ensemble E3, high-efficiency subsystem
  accelerator: ethos-u55-128
  system: Alif_HE_MRAM
  sram: 13824 KiB
  memories: &alif-he-memories
    mram: {kind: mram, size: 5632 KiB, bandwidth: 387.84 MB/s, latency: 150 ns, burst: 16}
    ospi: *alif-ospi
  source: *alif-source
  caveat: *alif-caveat
alif-e7-hp:
  description: Alif Ensemble E7, high-performance subsystem
  accelerator: ethos-u55-256
  system: Alif_HP_MRAM
  sram: 13824 KiB
  memories: *alif-memories
  source: *alif-source
  caveat: *alif-caveat
alif-e7-he:
  description: Alif Ensemble E7, high-efficiency subsystem
  accelerator: ethos-u55-128
  system: Alif_HE_MRAM
  sram: 13824 KiB
  memories: *alif-he-memories
  source: *alif-source
  caveat: *alif-caveat
alif-e8-hp:
  description: Alif Ensemble E8, high-performance subsystem
  accelerator: ethos-u55-256
  system: Alif_HP_MRAM
  sram: 9984 KiB
  memories: *alif-memories
  source: &e8-source alplabai/alp-sdk; alifsemi/alif_ml-training; Alif's ensemble_vela.ini
  caveat: &e8-caveat the SRAM includes the TCMs; the hex SPI is left out, since no settings for it are published
alif-e8-he:
  description: Alif Ensemble E8, high-efficiency subsystem
  accelerator: ethos-u55-128
  system: Alif_HE_MRAM
  sram: 9984 KiB
  memories: *alif-he-memories
  source: *e8-source
  caveat: *e8-caveat
alif-e8-u85:
  description: Alif Ensemble E8, shared NPU
  accelerator: ethos-u85-256
  system: Alif_U85_MRAM
  sram: 9984 KiB
  memories:
    mram: {kind: mram, size: 5632 KiB, bandwidth: 774.4 MB/s, latency: 37.5 ns, burst: 256}
    ospi: {kind: serial_flash, bandwidth: 332.8 MB/s, latency: 135 ns, burst: 16}
  source: *e8-source
  caveat: *e8-caveat

himax-we2:
  description: Himax WE2 HX6538, as on the Grove Vision AI V2
  accelerator: ethos-u55-64
  system: Himax_WE2
  sram: 2432 KiB
  memories:
    flash: {kind: serial_flash, size: 16 MiB, bandwidth: 50 MB/s, latency: 160 ns, burst: 32}
  source: HimaxWiseEyePlus/Seeed_Grove_Vision_AI_Module_V2, WE2_device_addr.h; Himax's himax_vela.ini

infineon-psoc-e84:
  description: Infineon PSOC Edge E84
  accelerator: ethos-u55-128
  system: Infineon_PSOC_Edge_QSPI
  sram: 2936012
  memories:
    qspi: {kind: serial_flash, bandwidth: 80 MB/s, latency: 250 ns, burst: 128, reads_in_flight: 4}
  source: Zephyr's page for kit_pse84_eval; a user's copy of Infineon's pse84_u55.ini
  caveat: the SRAM is what that ini offers; the RRAM and the kit's HyperRAM are left out, since it has no settings for them

nuvoton-m55m1:
  description: Nuvoton M55M1, with the HyperRAM of its NuMaker board
  accelerator: ethos-u55-256
  system: Nuvoton_M55M1
  sram: 1344 KiB
  memories:
    flash: {kind: embedded_flash, size: 2 MiB, bandwidth: 235.84 MB/s, latency: 64 cycles, burst: 128}
    hyperram: {kind: psram, bandwidth: 156.4640 MB/s, latency: 64 cycles, burst: 128}
  source: Zephyr's page for numaker_m55m1; measurements in OpenNuvoton/ML_M55M1_SampleCode

nxp-imx93:
  description: NXP i.MX 93
  accelerator: ethos-u65-256
  system: NXP_iMX93_U65
  memory_mode: Dedicated_Sram
  sram: 384 KiB
  source: NXP's product data; nxp-imx/ethos-u-vela
  caveat: mainline Linux gives the NPU only 96 KiB of SRAM

renesas-ra8p1:
  description: Renesas RA8P1
  accelerator: ethos-u55-256
  system: Renesas_RA8P1
  sram: 1664 KiB
  memories:
    mram: {kind: mram, size: 1 MiB, bandwidth: 1860 MB/s, latency: 128 ns, burst: 128, reads_in_flight: 2, longest_burst: 128}
    ospi: {kind: serial_flash}
  source: Zephyr's page for ek_ra8p1; Renesas's system description in mlcommons/tiny_results_v1.4
  caveat: the octal SPI is assumed to be a typical one, and the SDRAM is left out

renesas-rzg3e:
  description: Renesas RZ/G3E
  accelerator: ethos-u55-256
  system: Renesas_RZG3E
  memory_mode: Dedicated_Sram
  sram: 244 KiB
  source: renesas-rz/rz-ethos-u, its ini and its device tree

synaptics-sr100:
  description: Synaptics SR100 series
  accelerator: ethos-u55-128
  system: Synaptics_SR100_LPMEM
  sram: 1536 KiB
  memories:
    # A slow SRAM. To the NPU it is like an MRAM; its area and energy are an SRAM's.
    lpmem: {kind: mram, size: 1536 KiB, bandwidth: 800 MB/s, latency: 10 ns, burst: 64, reads_in_flight: 4, area: 1.65, pj_per_byte: 4}
    flash: {kind: serial_flash, bandwidth: 536 MB/s, latency: 160 ns, burst: 64, reads_in_flight: 2}
  source: synaptics-astra-mcu/sr-model-compiler
  caveat: 128 MACs are the default of the vendor's compiler; its flash is four times as fast as an octal flash at 66 MHz

synaptics-srw1500:
  description: Synaptics SRW1500
  accelerator: ethos-u55-128
  system: Synaptics_SRW1500_Flash48
  sram: 300 KiB
  memories:
    flash: {kind: serial_flash, bandwidth: 384 MB/s, latency: 50 ns, burst: 64, reads_in_flight: 2}
  source: synaptics-astra-mcu/sr-model-compiler
  caveat: the vendor does not state the MACs; 128 are assumed
