#include "base/os/standard_input.h"

#include <gtest/gtest.h>
#include <windows.h>

#include <thread>

namespace octavo::base {
namespace {

// Wine cannot look into a pipe that a Linux process has made, so the tests of the command do not reach this.
TEST(StandardInput, AnIdlePipeIsToldFromOneWithTextAndFromOneThatHasEnded) {
  using namespace std::chrono_literals;
  HANDLE reading = nullptr, writing = nullptr;
  ASSERT_TRUE(::CreatePipe(&reading, &writing, nullptr, 0));
  const HANDLE before = ::GetStdHandle(STD_INPUT_HANDLE);
  ::SetStdHandle(STD_INPUT_HANDLE, reading);
  EXPECT_EQ(standard_input_kind(), InputKind::stream);
  EXPECT_FALSE(wait_for_standard_input(20ms));
  EXPECT_FALSE(standard_input_has_bytes());

  char letter = 'a';
  DWORD written = 0, read = 0;
  std::thread producer([&] { ::WriteFile(writing, &letter, 1, &written, nullptr); });
  EXPECT_TRUE(wait_for_standard_input(60s));
  producer.join();
  EXPECT_TRUE(standard_input_has_bytes());

  ::ReadFile(reading, &letter, 1, &read, nullptr);
  ::CloseHandle(writing);
  EXPECT_TRUE(wait_for_standard_input(60s));
  EXPECT_FALSE(standard_input_has_bytes());
  ::SetStdHandle(STD_INPUT_HANDLE, before);
  ::CloseHandle(reading);
}

}  // namespace
}  // namespace octavo::base
