// The data cache and the NPU's counters, through Arm's core driver.
#include <ethosu_driver.h>
#include <pmu_ethosu.h>

#include "dse.h"

namespace {
ethosu_driver* counted;
}

void dse_cache_clean(const void* start, size_t bytes) {
  const uint64_t address = reinterpret_cast<uintptr_t>(start);
  ethosu_flush_dcache(&address, &bytes, 1);
}

void dse_cache_invalidate(const void* start, size_t bytes) {
  const uint64_t address = reinterpret_cast<uintptr_t>(start);
  ethosu_invalidate_dcache(&address, &bytes, 1);
}

// The counters keep the NPU powered, so they also count the time between its jobs.
void dse_counters_start(void) {
  counted = ethosu_reserve_driver();
  ETHOSU_PMU_Enable(counted);
  ETHOSU_PMU_Set_EVTYPER(counted, 0, ETHOSU_PMU_NPU_ACTIVE);
  ETHOSU_PMU_CNTR_Enable(counted, ETHOSU_PMU_CNT1_Msk | ETHOSU_PMU_CCNT_Msk);
  ethosu_release_driver(counted);
}

void dse_counters_read(uint32_t* active_cycles, uint32_t* all_cycles) {
  *active_cycles = ETHOSU_PMU_Get_EVCNTR(counted, 0);
  *all_cycles = static_cast<uint32_t>(ETHOSU_PMU_Get_CCNTR(counted));
}

void dse_counters_stop(void) {
  ETHOSU_PMU_CNTR_Disable(counted, ETHOSU_PMU_CNT1_Msk | ETHOSU_PMU_CCNT_Msk);
  ETHOSU_PMU_Disable(counted);
}
