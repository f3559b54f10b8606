#pragma once

#include <atomic>
#include <cstdint>

// Sleeping on an atomic word. MinGW's std::atomic shares one condition variable among many words, so its
// notify_one may wake the wrong thread.
namespace octavo::base {

// It may return early.
void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t value);
void wake_sleepers(std::atomic<std::uint32_t>& word);

}  // namespace octavo::base
