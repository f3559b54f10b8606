#pragma once

#include "options/option.h"

// Every option of loading and running a model. Flags, --help, config files, `Options` and Python's keywords
// all derive from this table. To add an option, add a member here, read it in engine/load/settings.cpp, and
// add its line to docs/options.md.
namespace octavo::options {

inline constexpr int kMaxThreads = 1024;
inline constexpr int kMinPageTokens = 16;  // The CPU backend's pages are multiples of this.
inline constexpr int kMaxPageTokens = 4096;
inline constexpr int kMaxGraphRows = 1 << 16;  // Bounds the chunks on OpenVINO.
inline constexpr int kMaxDraftTokens = 63;     // With the token that they follow, they fill a default step.
inline constexpr std::uint64_t kGibibyte = std::uint64_t{1} << 30U;

struct Table : OptionList {
  // Running.

  Option<Integer> threads = add({.key = "threads",
                                 .help = "Threads that compute",
                                 .default_note = "the physical cores that this process may use",
                                 .short_flag = 't',
                                 .scope = Scope::top_level_and_stages},
                                Integer{.least = 1, .most = kMaxThreads});

  Option<Integer> context = add({.key = "context",
                                 .help = "The most tokens in a sequence",
                                 .default_note = "the model's own",
                                 .short_flag = 'c'},
                                Integer{.least = 1});

  Option<Integer> chunk = add({.key = "chunk",
                               .help = "The most tokens in a step, or 0 for whole prompts",
                               .default_note = "1, or with a drafter 4 or draft_tokens + 1",
                               .scope = Scope::top_level_and_stages,
                               .npuw_name = "PREFILL_CHUNK_SIZE",
                               .npuw_stage = Stage::prefill},
                              Integer{.default_value = 256},
                              {.generate = Integer{.default_value = 64},
                               .openvino = Integer{.most = kMaxGraphRows, .default_value = 128},
                               .openvino_generate = Integer{.least = 1, .most = kMaxGraphRows}});

  Option<Choice<WeightMode>> weights = add({.key = "weights", .help = "The weights' format in memory"},
                                           Choice<WeightMode>({{"auto", WeightMode::automatic},
                                                               {"q8", WeightMode::q8},
                                                               {"q4", WeightMode::q4},
                                                               {"native", WeightMode::native}},
                                                              WeightMode::automatic),
                                           {.openvino = Choice<WeightMode>({{"auto", WeightMode::automatic},
                                                                            {"q8", WeightMode::q8},
                                                                            {"q4", WeightMode::q4},
                                                                            {"native", WeightMode::native},
                                                                            {"f16", WeightMode::f16},
                                                                            {"f32", WeightMode::f32}},
                                                                           WeightMode::automatic)});

  Option<Text> chat_template_file =
      add({.key = "chat_template_file", .help = "A Jinja chat template", .default_note = "the model's own"},
          Text{.placeholder = "FILE"});

  Option<Choice<PoolingKind>> pooling =
      add({.key = "pooling", .help = "How embeddings are pooled", .default_note = "the model's own"},
          Choice<PoolingKind>({{"none", PoolingKind::none},
                               {"last", PoolingKind::last},
                               {"mean", PoolingKind::mean},
                               {"weighted_mean", PoolingKind::weighted_mean},
                               {"max", PoolingKind::max},
                               {"first", PoolingKind::first}}));

  Option<Text> lora =
      add({.key = "lora", .help = "A LoRA adapter: a PEFT folder or a GGUF file", .has_flag = false},
          Text{.placeholder = "PATH"});

  Option<Text> mmproj = add(
      {.key = "mmproj", .help = "A GGUF model's picture tower", .default_note = "the one beside the model"},
      Text{.placeholder = "FILE"});

  Option<Integer> picture_tokens = add({.key = "picture_tokens",
                                        .help = "The most tokens for a picture; fewer are faster and coarser",
                                        .default_note = "the model's own"},
                                       Integer{.least = 1, .most = 1 << 14});

  // The KV cache.

  Option<Choice<KvType>> kv =
      add({.key = "kv", .help = "The KV cache's format", .scope = Scope::top_level_and_openvino_stages},
          Choice<KvType>({{"auto", KvType::automatic},
                          {"f16", KvType::f16},
                          {"f32", KvType::f32},
                          {"k16v8", KvType::k16v8},
                          {"q8", KvType::q8}},
                         KvType::automatic),
          {.openvino = Choice<KvType>({{"f16", KvType::f16}, {"f32", KvType::f32}}, KvType::f16)});

  Option<Size> cache_memory = add({.key = "cache_memory",
                                   .help = "The KV cache's budget",
                                   .default_note = "half the memory left after the weights"},
                                  Size{});

  Option<Integer> page_tokens =
      add({.key = "page_tokens", .help = "Tokens in a page of the KV cache"},
          Integer{.least = kMinPageTokens,
                  .most = kMaxPageTokens,
                  .multiple_of = kMinPageTokens,
                  .default_value = 32},
          {.openvino = Integer{.least = kMinPageTokens, .most = kMaxPageTokens, .default_value = 128}});

  Option<CacheFolder> disk_cache =
      add({.key = "disk_cache", .help = "A folder in which computed prefixes outlive the process"},
          CacheFolder{});

  Option<Size> disk_cache_size = add({.key = "disk_cache_size", .help = "The disk cache's limit"},
                                     Size{.default_value = 10 * kGibibyte});

  // Speculative decoding. It is off on OpenVINO, where a static graph pays for draft tokens in every step.

  Option<Text> draft = add(
      {.key = "draft",
       .help = "The drafter: none, recycle, ngram, mtp, an EAGLE-3 head, an assistant or a smaller model; "
               "auto is mtp if the model has its own drafter, or else recycle"},
      Text{.placeholder = "NAME", .default_value = "auto"},
      {.openvino = Text{.placeholder = "NAME", .default_value = "none"}});

  Option<Integer> draft_tokens = add({.key = "draft_tokens",
                                      .help = "Draft tokens to verify in each step",
                                      .default_note = "tuned as it runs"},
                                     Integer{.least = 1, .most = kMaxDraftTokens});

  Option<Integer> draft_depth =
      add({.key = "draft_depth", .help = "The most tokens that a draft reaches ahead"},
          Integer{.least = 1, .most = kMaxDraftTokens, .default_value = 16});

  // Sparse prefill. An option whose key starts with "sparse_" is refused unless `sparse` is on.

  Option<Choice<SparseMethod>> sparse =
      add({.key = "sparse", .help = "Sparse attention for long prompts, on the CPU backend"},
          Choice<SparseMethod>({{"none", SparseMethod::none}, {"xattention", SparseMethod::xattention}},
                               SparseMethod::none));

  Option<Fraction> sparse_threshold = add({.key = "sparse_threshold",
                                           .help = "The share of the attention mass to keep",
                                           .only_on = BackendKind::cpu},
                                          Fraction{.default_value = 0.9F});

  Option<Choice<SparseSelection>> sparse_selection = add(
      {.key = "sparse_selection", .help = "How blocks of keys are selected", .only_on = BackendKind::cpu},
      Choice<SparseSelection>({{"peak", SparseSelection::peak}, {"published", SparseSelection::published}},
                              SparseSelection::peak));

  Option<Choice<int>> sparse_stride = add({.key = "sparse_stride",
                                           .help = "The estimate computes one attention score in this many",
                                           .only_on = BackendKind::cpu},
                                          Choice<int>({{"2", 2}, {"4", 4}, {"8", 8}, {"16", 16}}, 8));

  Option<Integer> sparse_block =
      add({.key = "sparse_block",
           .help = "Tokens in a block, which is also a page, so page_tokens can set it instead",
           .only_on = BackendKind::cpu},
          Integer{.least = kMinPageTokens,
                  .most = kMaxPageTokens,
                  .multiple_of = kMinPageTokens,
                  .default_value = 64});

  Option<Integer> sparse_tail = add({.key = "sparse_tail",
                                     .help = "At least this many tokens at a prompt's end stay dense",
                                     .only_on = BackendKind::cpu},
                                    Integer{.default_value = 128});

  Option<Integer> sparse_min_prompt =
      add({.key = "sparse_min_prompt", .help = "A shorter prompt stays dense", .only_on = BackendKind::cpu},
          Integer{.default_value = 2048});

  // Backends.

  Option<Choice<BackendKind>> backend =
      add({.key = "backend", .help = "What runs the model"},
          Choice<BackendKind>({{"cpu", BackendKind::cpu}, {"openvino", BackendKind::openvino}},
                              BackendKind::cpu));

  Option<Text> device =
      add({.key = "device",
           .help = "OpenVINO's device, such as CPU, GPU.1 or NPU",
           .scope = Scope::top_level_and_openvino_stages},
          Text{.placeholder = "NAME", .letters = Text::Letters::upper, .default_value = "CPU"});

  // It is text because the backend knows which of the names this processor has.
  Option<Text> instruction_set =
      add({.key = "instruction_set",
           .help = "The kernels: auto for the fastest, or amx, avx512-vnni, avx512, avx2-vnni, avx2, "
                   "neon-i8mm, neon or "
                   "portable",
           .only_on = BackendKind::cpu},
          Text{.placeholder = "NAME", .letters = Text::Letters::lower, .default_value = "auto"});

  Option<CacheFolder> weight_cache =
      add({.key = "weight_cache", .help = "Where packed and calibrated weights are kept"},
          CacheFolder{"weights"});

  Option<Size> weight_cache_size = add({.key = "weight_cache_size", .help = "The weight cache's limit"},
                                       Size{.default_value = 32 * kGibibyte});

  Option<CacheFolder> cache_dir = add({.key = "cache_dir",
                                       .help = "Where compiled graphs are kept",
                                       .only_on = BackendKind::openvino,
                                       .npuw_name = "CACHE_DIR"},
                                      CacheFolder{"openvino"});

  Option<Size> cache_dir_size = add(
      {.key = "cache_dir_size", .help = "The limit for compiled graphs", .only_on = BackendKind::openvino},
      Size{.default_value = 32 * kGibibyte});

  Option<Choice<PrefillHint>> prefill_hint =
      add({.key = "hint",
           .help = "With static, a prompt is never cut into chunks",
           .scope = Scope::prefill_only,
           .only_on = BackendKind::openvino,
           .npuw_name = "PREFILL_HINT"},
          Choice<PrefillHint>({{"dynamic", PrefillHint::chunked}, {"static", PrefillHint::whole_prompt}},
                              PrefillHint::chunked));

  Option<Choice<GenerateHint>> generate_hint =
      add({.key = "hint",
           .help = "With best_perf, all layers are compiled as one graph",
           .scope = Scope::generate_only,
           .only_on = BackendKind::openvino,
           .npuw_name = "GENERATE_HINT"},
          Choice<GenerateHint>(
              {{"fast_compile", GenerateHint::fast_compile}, {"best_perf", GenerateHint::best_perf}},
              GenerateHint::fast_compile));

  // The two lengths are bounded so that their sum is a valid context.
  Option<Integer> max_prompt_len = add({.key = "max_prompt_len",
                                        .help = "A longer prompt is refused",
                                        .has_flag = false,
                                        .only_on = BackendKind::openvino,
                                        .npuw_name = "MAX_PROMPT_LEN"},
                                       Integer{.least = 1, .most = kMaxTokens / 2});

  Option<Integer> min_response_len = add({.key = "min_response_len",
                                          .help = "Tokens that a prompt must leave for its answer",
                                          .has_flag = false,
                                          .only_on = BackendKind::openvino,
                                          .npuw_name = "MIN_RESPONSE_LEN"},
                                         Integer{.least = 1, .most = kMaxTokens / 2, .default_value = 1});

  Option<Integer> pad_token_id = add({.key = "pad_token_id",
                                      .help = "The token that fills a graph's unused rows",
                                      .has_flag = false,
                                      .only_on = BackendKind::openvino,
                                      .npuw_name = "PAD_TOKEN_ID"},
                                     Integer{.default_value = 0});
};

inline constexpr Table kTable;

}  // namespace octavo::options
