// Tests for test_selection.py to select from. ctest does not run them.

#include <gtest/gtest.h>

namespace {

TEST(Fruit, Apple) { SUCCEED(); }
TEST(Fruit, Pear) { SUCCEED(); }
TEST(Unusual, Fails) { FAIL(); }
TEST(Unusual, IsSkipped) { GTEST_SKIP(); }

using Sized = testing::TestWithParam<int>;
TEST_P(Sized, IsPositive) { EXPECT_GT(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(Small, Sized, testing::Values(1, 2));

}  // namespace
