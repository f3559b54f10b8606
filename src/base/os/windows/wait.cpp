#include "base/os/wait.h"

#include "base/os/windows/win32.h"

namespace octavo::base {

void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t value) {
  ::WaitOnAddress(const_cast<std::atomic<std::uint32_t>*>(&word), &value, sizeof(value), INFINITE);
}

void wake_sleepers(std::atomic<std::uint32_t>& word) { ::WakeByAddressAll(&word); }

}  // namespace octavo::base
