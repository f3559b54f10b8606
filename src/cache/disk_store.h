#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cache/disk_quota.h"
#include "cache/kv_identity.h"
#include "cache/page_file.h"
#include "cache/salt.h"

namespace octavo::cache {

// The disk tier: pages of KV as files in one folder, which threads and processes may share. A file holds only
// its own tokens and names those before it by a digest, so a prompt costs time and space in proportion to its
// length.
class DiskStore {
 public:
  struct Prompt {
    std::span<const Token> tokens;
    Salt salt{};
    int sparse_end = 0;  // As in KvSequence. Only `read` uses it.
  };

  // Takes the leading slots of the prompt's page `index`. It returns false to end the reading.
  using PageSink = std::function<bool(int index, PageKind kind, std::span<const std::byte> slots)>;

  // Gives the first `slots` slots of the prompt's page `index`, or nothing if they have been evicted.
  using PageSource = std::function<std::span<const std::byte>(int index, int slots)>;

  DiskStore(std::filesystem::path folder, std::uint64_t limit_bytes, const KvIdentity& identity,
            int page_tokens);

  // Reads the prompt's pages from `first_page` on, up to the first token that no file has. A damaged file is
  // deleted, and counts as missing.
  void read(const Prompt& prompt, int first_page, const PageSink& sink) const;

  // Stores the prompt's pages that have no file yet, and marks them all as used. `kinds` has one for each.
  void write(const Prompt& prompt, std::span<const PageKind> kinds, const PageSource& source);

  // A snapshot is the recurrent state at the end of a whole page. Its file has the form of a page of one
  // token.
  using SnapshotSink = std::function<void(int index, std::span<const std::byte> state)>;
  using SnapshotSource = std::function<std::span<const std::byte>()>;  // Nothing if it has been evicted.

  // Reads the last snapshot that is stored for any of the prompt's pages from `first_page` on.
  void read_last_snapshot(const Prompt& prompt, int first_page, const SnapshotSink& sink) const;
  void write_snapshot(const Prompt& prompt, int index, const SnapshotSource& source);

 private:
  // A file that may hold the page that is looked for.
  struct Candidate {
    PageKind kind;
    ParentDigest parent;
    std::filesystem::path path;
  };

  std::span<const Token> tokens_of_page(const Prompt& prompt, int index) const;
  ParentDigest parent_digest(const base::Sha256& prefix, const Prompt& prompt, int index,
                             PageKind kind) const;
  Candidate snapshot_file(const base::Sha256& through_page, const Prompt& prompt, int index) const;
  std::filesystem::path path_of(const ParentDigest& parent, std::span<const Token> tokens) const;
  std::optional<Candidate> find(const base::Sha256& prefix, const Prompt& prompt, int index) const;
  std::optional<Candidate> find_closest(std::span<const Candidate> wanted,
                                        std::span<const Token> tokens) const;
  std::span<const std::byte> read_slots(const Candidate& file, std::span<const Token> tokens,
                                        std::uint64_t slot_bytes, std::vector<std::byte>& buffer) const;
  void remove_shorter_files(const ParentDigest& parent, std::span<const Token> tokens) const;

  std::filesystem::path folder_;
  DiskQuota quota_;
  KvIdentity identity_;
  int page_tokens_;
};

}  // namespace octavo::cache
