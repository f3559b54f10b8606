#include "base/os/wait.h"

namespace octavo::base {

void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t value) { word.wait(value); }

void wake_sleepers(std::atomic<std::uint32_t>& word) { word.notify_all(); }

}  // namespace octavo::base
