#include <algorithm>
#include <bit>
#include <set>
#include <thread>

#include "base/byte_reader.h"
#include "base/half.h"
#include "base/os/atomic_file.h"
#include "base/os/file_status.h"
#include "base/os/folder.h"
#include "base/os/system.h"
#include "base/sha256.h"
#include "base/text_file.h"
#include "support/helpers.h"

namespace octavo::base {
namespace {

using namespace std::string_literals;
using testing::refuses;

TEST(Half, EveryFiniteValueRoundTripsAndTiesGoToEven) {
  for (std::uint16_t half = 0; half < 0x7bff; ++half) {
    ASSERT_EQ(float_to_half(half_to_float(half)), half);
    ASSERT_EQ(float_to_half((half_to_float(half) + half_to_float(half + 1)) / 2), half + half % 2);
  }
  EXPECT_EQ(half_to_float(0xc500), -5);
  EXPECT_EQ(half_to_float(1), 0x1p-24F);
}

// Code units as the compiler encodes them, in either byte order.
template <class Unit>
std::string serialised(std::basic_string_view<Unit> units, std::endian order) {
  std::string bytes;
  for (const Unit unit : units) {
    auto unit_bytes = std::bit_cast<std::array<char, sizeof(Unit)>>(unit);
    if (order != std::endian::native) std::ranges::reverse(unit_bytes);
    bytes.append(unit_bytes.begin(), unit_bytes.end());
  }
  return bytes;
}

TEST(Text, ReadsEveryEncodingWithAByteOrderMark) {
  const auto check = [](std::string_view utf8, const std::u16string& utf16, const std::u32string& utf32) {
    EXPECT_EQ(decode_text(utf8, "text"), utf8);
    EXPECT_EQ(decode_text("\uFEFF"s.append(utf8), "text"), utf8);
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      EXPECT_EQ(decode_text(serialised<char16_t>(u"\uFEFF" + utf16, order), "text"), utf8);
      EXPECT_EQ(decode_text(serialised<char32_t>(U"\uFEFF" + utf32, order), "text"), utf8);
    }
  };
  check("", u"", U"");
  check("a", u"a", U"a");
  check("aé\r\n語\0😀"s, u"aé\r\n語\0😀"s, U"aé\r\n語\0😀"s);
}

TEST(Text, ReadsUtf16WithoutAByteOrderMarkIfItStartsWithAscii) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    EXPECT_EQ(decode_text(serialised<char16_t>(u"ab語", order), "text"), "ab語");
  }
}

TEST(Text, NamesTheFirstInvalidByte) {
  const auto is_refused = [](const std::string& bytes, const std::string& message) {
    return refuses(message, [&] { decode_text(bytes, "text"); });
  };
  EXPECT_TRUE(is_refused("a\nb\xE9", "text is not UTF-8: byte 3 (line 2) is 0xe9; save it as UTF-8"));
  EXPECT_TRUE(is_refused("\uFEFF\xED\xA0\x80", "byte 3"));
  EXPECT_TRUE(is_refused("\xFF", "byte 0"));
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    for (const std::u16string bad : {u"\xD800", u"\xDC00", u"\xD800z"}) {
      EXPECT_TRUE(is_refused(serialised<char16_t>(u"\uFEFFa" + bad, order), "not valid at byte 4"));
    }
    for (const std::u32string bad : {U"\xD800", U"\x110000", U"\xFFFFFFFF"}) {
      EXPECT_TRUE(is_refused(serialised<char32_t>(U"\uFEFFa" + bad, order), "not valid at byte 8"));
    }
    for (const std::string& whole :
         {serialised<char16_t>(u"\uFEFFa😀", order), serialised<char32_t>(U"\uFEFF😀", order)}) {
      for (const std::size_t size : {5, 6, 7}) {
        EXPECT_TRUE(is_refused(whole.substr(0, size), "not valid at byte 4; save it as UTF-8"));
      }
    }
  }
}

TEST(ByteReader, ReadsLittleEndianValuesFromBothEnds) {
  const std::string bytes = "\x01\x02\x03\x02hiline\n\x05\0\x06\0\xFE\xFF"s;
  ByteReader reader(std::as_bytes(std::span(bytes)), "file");
  EXPECT_EQ(reader.read<std::uint8_t>(), 1);
  EXPECT_EQ(reader.read<std::uint16_t>(), 0x0302);
  EXPECT_EQ(reader.read_last<std::int16_t>(), -2);
  EXPECT_EQ(reader.read_string<std::uint8_t>(), "hi");
  EXPECT_EQ(reader.read_line(), "line");
  EXPECT_EQ(reader.read_array<std::uint16_t>(2), (std::vector<std::uint16_t>{5, 6}));
  EXPECT_TRUE(reader.rest().empty());
}

TEST(ByteReader, RefusesEveryReadPastTheEnd) {
  const std::string bytes = "\x03zz";
  const std::vector<void (*)(ByteReader&)> reads{
      [](ByteReader& reader) { reader.take(4); },
      [](ByteReader& reader) { reader.take_last(4); },
      [](ByteReader& reader) { reader.read<std::uint32_t>(); },
      [](ByteReader& reader) { reader.read_last<std::uint32_t>(); },
      [](ByteReader& reader) { reader.read_string<std::uint8_t>(); },
      [](ByteReader& reader) { reader.read_line(); },
      [](ByteReader& reader) {
        reader.read_array<std::uint16_t>(std::uint64_t{1} << 63U);
      },  // The size wraps to 0.
  };
  for (const auto read : reads) {
    ByteReader reader(std::as_bytes(std::span(bytes)), "file", "save it again");
    EXPECT_TRUE(refuses("file is truncated or damaged: its contents run past its end; save it again",
                        [&] { read(reader); }));
  }
}

TEST(Sha, GivesTheStandardDigestsAndContinuesAfterOne) {
  Sha256 hasher;
  EXPECT_EQ(to_hex(hasher.digest()), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(to_hex(hasher.add("a"s).add("bc"s).digest()),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_hex(Sha1().add("abc"s).digest()), "a9993e364706816aba3e25717850c26c9cd0d89d");
}

TEST(LastUse, KeepsMicrosecondsOfFilesAndOfFolders) {
  using namespace std::chrono_literals;
  const testing::ScratchFolder folder;
  testing::write_file(folder.path / "file", "");
  for (const std::filesystem::path& path : {folder.path / "file", folder.path}) {
    const FileTime time(1'700'000'000s + 123'456us);
    set_last_use(path, time);
    EXPECT_EQ(last_use(path), time);
  }
  set_last_use(folder.path / "missing");
  EXPECT_EQ(last_use(folder.path / "missing"), FileTime());
}

TEST(Folder, ListsItsEntriesAndAMissingFolderIsEmpty) {
  const testing::ScratchFolder folder;
  testing::write_file(folder.path / ".hidden", "");
  testing::write_file(folder.path / "inner/file", "");
  std::set<std::string> names;
  const auto collect = [&](std::string_view name) { names.emplace(name); };
  for_each_file_name(folder.path, collect);
  for_each_file_name(folder.path / "missing", collect);
  EXPECT_EQ(names, (std::set<std::string>{".hidden", "inner"}));
  EXPECT_TRUE(is_writable_folder(folder.path));
  EXPECT_FALSE(is_writable_folder(folder.path / "missing"));
}

TEST(Cgroups, TheTightestLimitOfAnyAncestorApplies) {
  const testing::ScratchFolder root;
  testing::write_file(root.path / "membership", "0::/a/b\n");
  testing::write_file(root.path / "a/cpu.max", "200000 100000\n");
  testing::write_file(root.path / "a/memory.max", "max\n");
  testing::write_file(root.path / "a/b/cpu.max", "max 100000\n");
  testing::write_file(root.path / "a/b/memory.max", "4096\n");
  const CgroupLimits limits = read_cgroup_limits(root.path / "membership", root.path);
  EXPECT_EQ(limits.cpus, 2);
  EXPECT_EQ(limits.memory, 4096U);
}

TEST(AtomicFile, KeepsTheOldContentsUntilItCommitsAndWritesThroughALink) {
  const testing::ScratchFolder folder;
  testing::write_file(folder.path / "file", "old");
#ifdef _WIN32  // MinGW's library makes no links.
  const std::filesystem::path name = folder.path / "file";
#else
  const std::filesystem::path name = folder.path / "link";
  std::filesystem::create_symlink("file", name);
#endif
  const auto entries = [&] { return std::distance(std::filesystem::directory_iterator(folder.path), {}); };
  const auto entries_before = entries();
  for (const bool commits : {false, true}) {
    {
      AtomicFile file(name);
      file.write(std::as_bytes(std::span("new", 3)));
      if (commits) file.commit(AtomicFile::Durability::power);
    }
    EXPECT_EQ(testing::read_file(folder.path / "file"), commits ? "new" : "old");
    EXPECT_EQ(entries(), entries_before);
  }
  EXPECT_TRUE(refuses("not a plain file", [&] { const AtomicFile file(folder.path); }));
}

}  // namespace
}  // namespace octavo::base
