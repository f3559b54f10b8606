#include "cache/disk_store.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <numeric>

#include "support/helpers.h"

namespace octavo::cache {
namespace {

namespace fs = std::filesystem;
using testing::read_file;
using testing::write_file;

// A page holds 4 tokens, and a slot is the 4 bytes of its token. A full page's file then has 112 bytes.
class DiskStoreTest : public ::testing::Test {
 protected:
  DiskStore open(std::uint64_t limit_bytes = 1 << 20, std::uint64_t numerics = 1) const {
    return {folder.path,
            limit_bytes,
            {.numerics = {{{numerics, 0}, {numerics, 1}, {numerics, 2}}}, .slot_bytes = 4},
            4};
  }

  static std::vector<Token> counting(int size, Token first = 0) {
    std::vector<Token> tokens(size);
    std::iota(tokens.begin(), tokens.end(), first);
    return tokens;
  }

  static void write(DiskStore& store, const std::vector<Token>& tokens, const Salt& salt = {}) {
    store.write(
        {tokens, salt}, std::vector((tokens.size() + 3) / 4, PageKind::exact),
        [&](int index, int slots) { return std::as_bytes(std::span(tokens).subspan(index * 4, slots)); });
  }

  // Returns the number of slots found, and checks that they are the right ones.
  static int read(const DiskStore& store, const std::vector<Token>& tokens, const Salt& salt = {},
                  int first_page = 0) {
    int found = 0;
    store.read({tokens, salt}, first_page, [&](int index, PageKind, std::span<const std::byte> slots) {
      EXPECT_TRUE(
          std::ranges::equal(slots, std::as_bytes(std::span(tokens).subspan(index * 4, slots.size() / 4))));
      found += static_cast<int>(slots.size() / 4);
      return true;
    });
    return found;
  }

  std::uintmax_t total_bytes() const {
    std::uintmax_t total = 0;
    for (const auto& entry : fs::directory_iterator(folder.path)) total += entry.file_size();
    return total;
  }

  testing::ScratchFolder folder;
};

TEST_F(DiskStoreTest, APromptTakesSpaceInProportionToItsLength) {
  DiskStore store = open();
  write(store, counting(4000));
  EXPECT_EQ(total_bytes(), 1000U * 112);
  EXPECT_EQ(read(store, counting(4000)), 4000);
}

TEST_F(DiskStoreTest, APageServesOnlyItsOwnPrefixSaltAndNumerics) {
  DiskStore store = open();
  write(store, {1, 1, 1, 1, 2, 2, 2, 2, 3, 3});
  EXPECT_EQ(read(store, {1, 1, 1, 1, 2, 2, 2, 2, 3, 9}, {}, 1), 5);
  EXPECT_EQ(read(store, {1, 1, 1, 9, 2, 2, 2, 2}, {}, 1), 0);
  EXPECT_EQ(read(store, {1, 1, 1, 9, 2, 2, 2, 2}), 3);
  EXPECT_EQ(read(store, {1, 1, 1, 1}, make_salt("other")), 0);
  EXPECT_EQ(read(open(1 << 20, 2), {1, 1, 1, 1}), 0);
}

TEST_F(DiskStoreTest, AGrownPageReplacesItsShorterFile) {
  DiskStore store = open();
  write(store, counting(6));
  write(store, counting(12));
  EXPECT_EQ(total_bytes(), 3U * 112);
}

TEST_F(DiskStoreTest, StaysWithinItsLimitAfterEveryWriteAndEvictsAPromptFromItsEnd) {
  DiskStore store = open(40 * 112);
  write(store, counting(80));
  for (int i = 1; i <= 25; ++i) {
    write(store, counting(4, 100 * i));
    ASSERT_LE(total_bytes(), 40U * 112);
  }
  EXPECT_GT(read(store, counting(80)), 40);
  EXPECT_LT(read(store, counting(80)), 80);
}

TEST_F(DiskStoreTest, ListsTheFolderOnlyNowAndThenAndEvictsVersionOneFilesFirst) {
  DiskStore store = open(160 * 112);
  write(store, counting(4));
  const fs::path old_page = folder.path / (std::string(32, 'a') + "-0123456789abcdef.octavo-page");
  write_file(old_page, std::string(155 * 112, 'x'));
  write(store, counting(4 * 10));
  EXPECT_TRUE(fs::exists(old_page));  // Nine more pages are less than a sixteenth of the limit.
  fs::last_write_time(old_page, fs::file_time_type::clock::now() + std::chrono::hours(1));
  write(store, counting(4 * 11));
  EXPECT_FALSE(fs::exists(old_page));
  EXPECT_EQ(read(store, counting(4 * 11)), 4 * 11);
}

#ifndef _WIN32  // It has no limit on open files to lower.
TEST_F(DiskStoreTest, AFileThatCannotBeOpenedForNowIsNotDeleted) {
  DiskStore store = open();
  for (const Token first : {10, 20}) write(store, counting(4, first));
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  // One of these limits allows listing the folder, but not opening a file in it.
  for (rlim_t descriptors = 0; descriptors < 32; ++descriptors) {
    const rlimit few{descriptors, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    for (const Token first : {10, 30}) read(store, counting(4, first));
    setrlimit(RLIMIT_NOFILE, &usual);
  }
  EXPECT_EQ(total_bytes(), 2U * 112);
}
#endif

TEST_F(DiskStoreTest, AnyDamageAndAnyOtherVersionIsAMiss) {
  DiskStore store = open();
  write(store, counting(4));
  const fs::path path = fs::directory_iterator(folder.path)->path();
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& bytes : {flipped, whole.substr(0, at), whole + "x"}) {
      write_file(path, bytes);
      ASSERT_EQ(read(store, counting(4)), 0) << at;
      ASSERT_FALSE(fs::exists(path));
    }
  }
  std::string later = whole.substr(0, whole.size() - sizeof(base::Digest));
  later[offsetof(PageFileHeader, version)] = kPageFileVersion + 1;
  const base::Digest checksum = base::Hasher().add(later).digest();
  write_file(path, later.append(reinterpret_cast<const char*>(checksum.data()), sizeof(checksum)));
  EXPECT_EQ(read(store, counting(4)), 0);
}

}  // namespace
}  // namespace octavo::cache
