// Random operations on several sequences in a tiny pool, beside a model of what each should hold.

#include <map>
#include <thread>

#include "draft/ngram.h"
#include "engine/allocations.h"
#include "engine/rig.h"
#include "sampling/sampler.h"

namespace octavo::testing {
namespace {

// A sequence as a plain list. Its slots are computed one at a time on a backend of their own.
struct Mirror {
  std::vector<Token> tokens;
  PlainCache::Slots slots;

  void append(PlainCache& plain, std::span<const Token> more) {
    if (more.empty()) return;
    const int past = static_cast<int>(tokens.size());
    tokens.insert(tokens.end(), more.begin(), more.end());
    if (plain.spec().is_recurrent()) return;
    plain.set_slots(slots);
    plain.run(past, more);
    slots = plain.slots(static_cast<int>(tokens.size()));
  }

  PlainCache::Outputs outputs(PlainCache& plain, int first, std::span<const int> layers = {}) const {
    if (plain.spec().is_recurrent()) return outputs_of_a_fresh_run(plain, first, layers);
    plain.set_slots(slots);
    return plain.run(first, std::span(tokens).subspan(first), true, layers);
  }

  PlainCache::Outputs outputs_of_a_fresh_run(PlainCache& plain, int first,
                                             std::span<const int> layers) const {
    PlainCache::Outputs all = plain.run(0, tokens, false, layers);
    for (std::vector<float>* each : {&all.logits, &all.features})
      each->erase(each->begin(), each->begin() + std::ssize(*each) / std::ssize(tokens) * first);
    return all;
  }

  std::vector<float> logits(PlainCache& plain) const {
    return outputs(plain, static_cast<int>(tokens.size()) - 1).logits;
  }
};

class Interleaving {
 public:
  Interleaving(Rig& rig, PlainCache& plain, unsigned seed) : rig_(rig), plain_(plain), random_(seed) {
    for (int i = 0; i < 3; ++i) sequences_.push_back(rig.sequence());
  }

  // Whether all was right.
  bool run(int operations, bool inject, int looks_one_in = 1) {
    for (int i = 0; i < operations && right_; ++i) {
      const int index = below(3);
      injecting_ = inject && below(4) == 0;
      operate(sequences_[index], mirrors_[index]);
      injecting_ = false;
      // Looking at the logits runs a step, which would hide whatever a call leaves pending.
      for (int each = 0; each < 3; ++each) verify(sequences_[each], mirrors_[each], below(looks_one_in) == 0);
      rig_.check_pages();
    }
    return right_;
  }

  std::map<std::string, int> outcomes;

 private:
  static constexpr int kLongest = 70;

  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  // From few letters and mostly one, so that prefixes meet.
  std::vector<Token> tokens(int count) {
    std::vector<Token> result(count);
    for (Token& token : result) token = below(12) == 0 ? 1 + below(2) : 0;
    return result;
  }

  // False if it failed in one of the ways that are allowed.
  template <class Work>
  bool attempt(const std::string& name, const Work& work) {
    if (injecting_ && below(2) == 0) rig_.backend->calls_until_failure = below(3);
    if (injecting_ && is_exact()) fail_allocation_after(below(25));  // OpenVINO would not survive it.
    std::exception_ptr thrown;
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    fail_allocation_after(-1);
    if (injecting_) rig_.backend->calls_until_failure = -1;
    std::string outcome = name;
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
      outcome = "allocation failure";
    } catch (const Error& error) {
      outcome = error.kind() == Error::Kind::out_of_memory ? "no pages" : error.what();
      if (outcome != "no pages" && outcome != "an injected failure") throw;
    }
    ++outcomes[outcome];
    return !thrown;
  }

  void verify(Sequence& sequence, const Mirror& mirror, bool with_logits) {
    right_ &= std::ranges::equal(sequence.tokens(), mirror.tokens);
    std::span<const float> logits;
    if (with_logits && sequence.size() > 0 && attempt("logits", [&] { logits = sequence.logits(); })) {
      right_ &= alike(logits, mirror.logits(plain_));
    }
  }

  void operate(Sequence& sequence, Mirror& mirror) {
    const int choice = below(16);
    if (choice < 2 || sequence.size() > kLongest - 25) return rewind(sequence, mirror);
    if (choice < 6 || sequence.size() == 0) return append(sequence, mirror);
    if (choice < 8) return generate(sequence, mirror);
    if (choice < 10) return tree(sequence, mirror);
    if (choice < 12)
      return plain_.spec().is_recurrent() ? rewind(sequence, mirror) : reorder(sequence, mirror);
    const int other = below(3);
    if (choice < 14) {
      if (attempt("fork", [&] { sequences_[other] = sequence.fork(); })) mirrors_[other] = mirror;
    } else if (choice == 14) {
      const std::filesystem::path path = folder_.path / "saved";
      if (attempt("save", [&] { sequence.save(path); }) &&
          attempt("load", [&] { sequences_[other].load(path); })) {
        mirrors_[other] = mirror;
      }
    } else {
      request(mirror.tokens);
    }
  }

  void rewind(Sequence& sequence, Mirror& mirror) {
    const int size = below(3) == 0 ? 0 : below(sequence.size() + 1);
    size == 0 ? sequence.reset() : sequence.rewind(size);
    mirror.tokens.resize(size);
    mirror.slots.resize(size);
  }

  void append(Sequence& sequence, Mirror& mirror) {
    const std::vector<Token> more = tokens(1 + below(24));
    const std::vector<int> layers = below(2) == 0 ? std::vector{2, 0, 1} : std::vector<int>();
    const int before = sequence.size();
    std::vector<float> features;
    if (!attempt("append", [&] { features = sequence.append(more, layers); })) return;
    mirror.append(plain_, more);
    right_ &= alike(features, mirror.outputs(plain_, before, layers).features);
    const int first = below(sequence.size());
    if (!layers.empty() && attempt("features", [&] { features = sequence.features(layers, first); })) {
      right_ &= alike(features, mirror.outputs(plain_, first, layers).features);
    }
  }

  void follow(const Generation& answer, const GenerateOptions& options, int sample, Mirror& mirror) {
    sampling::Sampler sampler(sampling::resolve(options.sampling), sample, kVocabulary, mirror.tokens);
    for (std::size_t i = 0; i < answer.tokens.size(); ++i) {
      const sampling::SampledToken choice =
          sampler.next(mirror.logits(plain_), static_cast<int>(mirror.tokens.size()));
      right_ &= choice.token == answer.tokens[i] && alike(choice.logprob, answer.logprobs[i]);
      mirror.append(plain_, {&choice.token, 1});
    }
  }

  void generate(Sequence& sequence, Mirror& mirror) {
    std::stop_source stop;
    GenerateOptions options{
        .sampling = {.seed = below(2)}, .max_tokens = 1 + below(8), .cancel = stop.get_token()};
    int until_cancel = below(12);
    if (until_cancel == 0) stop.request_stop();
    options.on_piece = [&](const Piece&) {
      if (--until_cancel == 0) stop.request_stop();
    };
    Generation answer;
    if (!attempt("generate", [&] { answer = sequence.generate(options); })) return;
    if (answer.finish_reason == FinishReason::cancelled) ++outcomes["cancelled"];
    follow(answer, options, 0, mirror);
  }

  // Whatever happened to the sequence that the tokens came from, a request gives the bits of a fresh run.
  void request(const std::vector<Token>& prompt) {
    const GenerateOptions options{.max_tokens = 5};
    std::vector<Generation> answers;
    if (!attempt("request", [&] { answers = engine::generate_many(rig_.runtime, prompt, 3, options); }))
      return;
    for (int sample = 0; sample < 3; ++sample) {
      Mirror fresh;
      fresh.append(plain_, prompt);
      follow(answers[sample], options, sample, fresh);
    }
  }

  void tree(Sequence& sequence, Mirror& mirror) {
    const std::vector<Token> candidates = tokens(1 + below(12));
    std::vector<int> parents(candidates.size());
    for (int i = 0; i < std::ssize(parents); ++i) parents[i] = below(i + 1) - 1;
    std::vector<float> logits;
    if (!attempt("append_tree", [&] { logits = sequence.append_tree(candidates, parents); })) return;
    const int leaf = below(candidates.size());
    std::vector<int> path;
    for (int node = leaf; node >= 0; node = parents[node]) path.insert(path.begin(), node);
    Mirror longer = mirror;
    for (const int node : path) longer.append(plain_, {&candidates[node], 1});
    right_ &= alike(std::span(logits).subspan(leaf * kVocabulary, kVocabulary), longer.logits(plain_));
    if (below(3) == 0) request(longer.tokens);  // It must not take or overwrite the candidates' slots.
    if (below(4) > 0 && attempt("accept", [&] { sequence.accept(path); })) mirror = longer;
  }

  void reorder(Sequence& sequence, Mirror& mirror) {
    std::vector<int> sources, destinations;
    for (int slot = below(sequence.size()); slot < sequence.size(); slot += 1 + below(20)) {
      destinations.push_back(slot);
      sources.push_back(below(2) == 0 ? below(sequence.size()) : destinations[below(destinations.size())]);
    }
    if (!attempt("reorder", [&] { sequence.reorder(sources, destinations); })) return;
    const Mirror before = mirror;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      mirror.tokens[destinations[i]] = before.tokens[sources[i]];
      mirror.slots[destinations[i]] = before.slots[sources[i]];
    }
  }

  Rig& rig_;
  PlainCache& plain_;
  std::mt19937 random_;
  ScratchFolder folder_;
  std::vector<Sequence> sequences_;
  std::array<Mirror, 3> mirrors_;
  bool injecting_ = false;
  bool right_ = true;
};

TEST(Interleaving, EveryOperationKeepsTheBitsAndThePages) {
  std::map<std::string, int> outcomes;
  for (unsigned seed = 0; seed < 24; ++seed) {
    const ScratchFolder disk;
    Options options{{"cache_memory", seed % 3 == 0 ? "80K" : "24K"}, {"chunk", seed % 2 == 0 ? "7" : "0"}};
    if (is_exact() && seed % 7 == 4) options.values["kv"] = "q8";
    if (seed % 4 == 3) options.values["disk_cache"] = disk.path.string();
    const MakeDrafter ngram = [](const engine::DraftContext&) {
      return std::make_unique<draft::NgramDrafter>();
    };
    options.values.insert({{"draft", "ngram"}, {"draft_tokens", "5"}});
    const model::Model model = random_model(seed % 2 == 0 ? 0 : 12);
    const model::Model head = random_head(model);
    const bool has_head = seed % 5 == 2;
    if (has_head) options.values["cache_memory"] = seed % 3 == 0 ? "120K" : "36K";
    Rig rig(options, model, {}, seed % 5 < 2 ? ngram : MakeDrafter(), has_head ? &head : nullptr);
    Interleaving interleaving(rig, rig.plain, seed);
    ASSERT_TRUE(interleaving.run(150, true, seed < 10 ? 1 : 6)) << "seed " << seed;
    for (const auto& [name, count] : interleaving.outcomes) outcomes[name] += count;
  }
  for (const char* name :
       {"append", "features", "generate", "cancelled", "append_tree", "accept", "reorder", "fork", "load",
        "request", "no pages", "allocation failure", "an injected failure"}) {
    EXPECT_GE(outcomes[name], is_exact() || name != std::string("allocation failure") ? 10 : 0) << name;
  }
}

// The pool holds from 2 to 12 states.
TEST(Recurrent, EveryOperationKeepsTheBitsAndTheStates) {
  std::map<std::string, int> outcomes;
  for (unsigned seed = 0; seed < 12; ++seed) {
    const ScratchFolder disk;
    const model::Model model = random_model(random_recurrent_spec(seed % 2 == 0 ? 0 : 12));
    const std::size_t state_bytes = Rig({}, model).backend->layout().state_bytes;
    const std::size_t memory =
        std::array{2 * state_bytes + 20000, 8 * state_bytes, 24 * state_bytes}[seed % 3];
    Options options{{"cache_memory", std::to_string(memory)},
                    {"chunk", seed % 4 < 2 ? "7" : "0"},
                    {"draft", "ngram"},
                    {"draft_tokens", "5"}};
    if (seed % 4 == 3) options.values["disk_cache"] = disk.path.string();
    const MakeDrafter ngram = [](const engine::DraftContext&) {
      return std::make_unique<draft::NgramDrafter>();
    };
    const model::Model head = random_head(model);
    Rig rig(options, model, {}, seed % 5 < 2 ? ngram : MakeDrafter(), seed % 5 == 2 ? &head : nullptr);
    Interleaving interleaving(rig, rig.plain, seed);
    ASSERT_TRUE(interleaving.run(100, true, seed < 4 ? 1 : 6)) << "seed " << seed;
    for (const auto& [name, count] : interleaving.outcomes) outcomes[name] += count;
  }
  for (const char* name : {"append", "features", "generate", "cancelled", "append_tree", "accept", "fork",
                           "load", "request", "an injected failure"})
    EXPECT_GE(outcomes[name], 5) << name;
  EXPECT_GE(outcomes["allocation failure"], is_exact() ? 5 : 0);
}

TEST(SharedKv, EveryOperationKeepsTheBits) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    Rig rig(Options{{"cache_memory", "40K"}, {"chunk", seed < 2 ? "7" : "0"}},
            random_model(random_shared_kv_spec(seed % 2 == 0 ? 0 : 12)));
    ASSERT_TRUE(Interleaving(rig, rig.plain, seed).run(100, true, 3)) << "seed " << seed;
  }
}

// With few tasks and a long past, the threads divide the spans, of which only one may count the sink.
TEST(SharedKv, ALongPastHasTheSameBitsOnAnyNumberOfThreads) {
  Rig rig(Options{{"threads", "3"}}, random_model(random_shared_kv_spec()));
  Sequence sequence = rig.sequence(rig.tokens(900));
  sequence.append(rig.tokens(1));
  EXPECT_TRUE(rig.is_fresh(sequence));
}

TEST(Recurrent, ThreadsShareAFewStatesAndADiskCache) {
  const ScratchFolder disk;
  const model::Model model = random_model(random_recurrent_spec());
  Rig rig(Options{{"cache_memory", "400K"}, {"chunk", "9"}, {"disk_cache", disk.path.string()}}, model);
  std::vector<std::jthread> threads;
  for (unsigned seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      PlainCache plain = rig.make_plain(model);
      EXPECT_TRUE(Interleaving(rig, plain, seed).run(30, false, 2));
    });
  }
}

TEST(Interleaving, ItNoticesSlotsThatAreNotCopied) {
  Rig rig;
  rig.backend->skips_copies = true;
  EXPECT_FALSE(Interleaving(rig, rig.plain, 0).run(150, false));
}

TEST(Interleaving, ThreadsShareATinyPoolAndADiskCache) {
  const ScratchFolder disk;
  const Options options{{"cache_memory", "64K"},
                        {"chunk", "9"},
                        {"disk_cache", disk.path.string()},
                        {"disk_cache_size", "100K"}};
  Rig rig(options);
  std::vector<std::jthread> threads;
  for (unsigned seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&rig, seed] {
      PlainCache plain = rig.make_plain(random_model());
      EXPECT_TRUE(Interleaving(rig, plain, seed).run(80, false, 2));
    });
  }
}

}  // namespace
}  // namespace octavo::testing
