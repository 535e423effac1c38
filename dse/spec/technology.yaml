# The default technology. Copy this file, put in your own figures, and name it in a spec: `technology: my_node.yaml`.
# These are public figures for about 22 nm, of mixed origin, or assumed. They rank designs, and predict no absolute
# value. docs/energy.md gives the formulas and the sources.
name: generic 22 nm

# Area
npu_mm2: 0.07                    # the part of an Ethos-U55 that does not grow with its MACs
mac_mm2: 0.001                   # for each MAC per cycle, with its share of buffers
u65_area_ratio: 1.3              # to a U55 with as many MACs
u85_area_ratio: 1.6
sram_mm2_per_mib: 1.1
mram_mm2_per_mib: 0.55
embedded_flash_mm2_per_mib: 0.55
serial_interface_mm2: 0.05       # the controller and pads of a serial flash or a PSRAM
dram_interface_mm2: 0.5          # the controller and PHY of a DRAM
dram_mm2_per_gb_per_s: 0.15      # and what they add with its bandwidth

# Energy of the work, at 400 MHz
mac_pj: 1.5                      # for each 8-bit multiply-accumulate
u85_mac_energy_ratio: 0.8
sram_read_pj_per_byte: 2.93      # of a 1 MiB SRAM; it grows with the square root of the size
sram_write_pj_per_byte: 2.19
mram_pj_per_byte: 30
embedded_flash_pj_per_byte: 60
flash_pj_per_byte: 324           # serial flash, on an octal bus
psram_pj_per_byte: 324
dram_pj_per_byte: 64
cpu_pj_per_cycle: 20             # while it runs an operator

# Power while an inference runs
clock_pj_per_cycle: 25           # the clock tree, the buses and the waiting CPU
clock_pj_per_mac_cycle: 0.05     # for each MAC per cycle, busy or not
voltage_rise_per_ghz: 0.35       # as a share of the supply at 400 MHz; energy on the die goes with its square
npu_leakage_mw_per_mm2: 0.3
active_mw: 0.1                   # all else, whatever the clock: regulators and oscillators
dram_active_mw_per_gb_per_s: 5   # its interface, busy or not

# Power at all times
sram_leakage_mw_per_mib: 0.015
sram_sleep_saving: 0.9           # the share of that which is saved, between inferences, in SRAM that retains nothing
sleep_mw: 0.0017
flash_standby_mw: 0.045
psram_standby_mw: 0.54
dram_standby_mw: 1
