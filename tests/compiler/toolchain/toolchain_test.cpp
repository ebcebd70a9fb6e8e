#include "compiler/toolchain/toolchain.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <numeric>
#include <thread>

#include "base/file.hpp"
#include "compiler/toolchain/disk_cache.hpp"
#include "compiler/toolchain/host_compiler.hpp"
#include "compiler/toolchain/kernel_flags.hpp"
#include "runtime/cpu/library.hpp"
#include "support/error_message.hpp"
#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::toolchain {
namespace {

namespace fs = std::filesystem;
using runtime::Target;
using test::error_message;
using test::ScopedVariable;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

#ifdef __x86_64__
constexpr Target foreign_target = Target::aarch64;
constexpr int foreign_machine = EM_AARCH64;
#else
constexpr Target foreign_target = Target::x86_64_v3;
constexpr int foreign_machine = EM_X86_64;
#endif

#ifdef WOOTZ_SANITIZED
constexpr size_t runs_for_one_unit = 2;  // Its calls of the sanitizers take the linker.
#else
constexpr size_t runs_for_one_unit = 1;
#endif

std::string unit(std::string_view name, std::string_view body) {
  return fmt::format(R"(#include "compiler/cpu/kernels/vector.hpp"
                        using namespace wootz::kernels;
                        WOOTZ_KERNEL void {}(const wootz::abi::CpuCall& call, Index) {{ {} }})",
                     name, body);
}

std::string answering(std::string_view name, int answer) {
  return unit(name, fmt::format("*(int*)call.scratch = {};", answer));
}

int answer_of(const Bytes& shared_object, const std::string& name) {
  int answer = 0;
  runtime::Library(shared_object).kernel(name)({.scratch = &answer}, 0);
  return answer;
}

class Toolchain : public ::testing::Test {
 protected:
  Libraries build(const std::vector<std::string>& units, Target target = runtime::native_target()) const {
    return build_libraries(units, {target}, options);
  }
  std::string build_error(const std::string& source = answering("a", 1)) const {
    return error_message([&] { build({source}); });
  }

  std::string script(const std::string& name, const std::string& text) const {
    std::string path = folder.add(name, "#!/bin/sh\n" + text + "\n");
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
  // Stands in for a program, and counts its runs.
  std::string counted(const std::string& name, const std::string& program) const {
    return script(name, fmt::format("echo >> '{}'; exec '{}' \"$@\"", folder / "runs", program));
  }
  size_t take_runs() const {
    const size_t runs = fs::exists(folder / "runs") ? fs::file_size(folder / "runs") : 0;
    fs::remove(folder / "runs");
    return runs;
  }
  static std::string chosen_compiler(const std::string& name = "") {
    return HostCompiler(name).compile_command(runtime::native_target())[0];
  }

  std::vector<fs::path> cached_files() const {
    return {fs::directory_iterator(options.cache_dir + "/kernels"), fs::directory_iterator()};
  }
  void expect_no_leftovers() const {
    for (const fs::path& path : cached_files()) EXPECT_TRUE(fs::is_regular_file(path)) << path;
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child process remains";
  }

  test::ScratchFolder folder;
  // A shell would trip over this name.
  ToolchainOptions options = {.cache_dir = folder / "a cache; $(of) 'kernels'"};
};

TEST_F(Toolchain, KeepsTheFlagsOfTheNamedTargets) {
  const std::string wide = "-mprefer-vector-width=512";
  EXPECT_THAT(target_flags(Target::x86_64), ElementsAre("-march=x86-64", wide));
  EXPECT_THAT(target_flags(Target::x86_64_v3), ElementsAre("-march=x86-64-v3", wide, "-mprfchw"));
  EXPECT_THAT(target_flags(Target::x86_64_v4_vnni),
              ElementsAre("-march=x86-64-v4", wide, "-mprfchw", "-mavx512vnni"));
  EXPECT_THAT(target_flags(Target::aarch64), ElementsAre("-march=armv8-a"));
  EXPECT_THAT(target_flags(Target::aarch64_dotprod), ElementsAre("-march=armv8.2-a+dotprod"));
}

TEST_F(Toolchain, TurnsOnEveryFeatureOfATarget) {
  const std::string source = R"(
#ifdef __x86_64__
#if !(__AVXVNNI__ && __AVX512VNNI__ && __AVX512BF16__ && (__AMX_INT8__ || __AMXINT8__) && (__AMX_BF16__ || __AMXBF16__))
#error
#endif
#elif !(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC && __ARM_FEATURE_DOTPROD && __ARM_FEATURE_BF16_VECTOR_ARITHMETIC && \
        __ARM_FEATURE_MATMUL_INT8)
#error
#endif
)";
  const std::vector targets = {runtime::parse_target("x86-64-v4+avx-vnni+vnni+bf16+amx"),
                               runtime::parse_target("aarch64+fp16+dotprod+bf16+i8mm")};
  EXPECT_EQ(build_libraries({source}, targets, options).compiled_units, 2);
}

TEST_F(Toolchain, LinksEveryUnitForEveryTarget) {
  std::vector<std::pair<size_t, size_t>> progress;
  options.progress = [&](size_t done, size_t total) { progress.emplace_back(done, total); };
  const std::vector<Target> targets = runtime::host_family_targets();
  const std::string width = unit("width", "*(int*)call.scratch = lanes;");
  const Libraries libraries = build_libraries({answering("a", 7), width, width}, targets, options);

  ASSERT_EQ(libraries.shared_objects.size(), targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!runtime::host_runs(targets[i])) continue;
    EXPECT_EQ(answer_of(libraries.shared_objects[i], "a"), 7);
    const runtime::Features features = targets[i].features;
    const int without_avx512 = features.has(runtime::Feature::avx2) ? 8 : 4;
    EXPECT_EQ(answer_of(libraries.shared_objects[i], "width"),
              features.has(runtime::Feature::avx512) ? 16 : without_avx512);
  }
  EXPECT_EQ(libraries.compiled_units, 2 * targets.size());
  ASSERT_EQ(progress.size(), libraries.compiled_units);
  for (size_t i = 0; i < progress.size(); ++i) EXPECT_THAT(progress[i], Pair(i + 1, progress.size()));
  expect_no_leftovers();
}

TEST_F(Toolchain, RunsOnlyWhatTheCacheLacks) {
  options.compiler = counted("c++", chosen_compiler());
  counted("ld", HostCompiler("").link_command(runtime::native_target())[0]);
  const ScopedVariable path("PATH", folder.path() + ":" + std::getenv("PATH"));

  const Libraries cold = build({answering("a", 1), answering("b", 2)});
  EXPECT_EQ(take_runs(), 4U);  // Two units, memcpy and the link.
  const Libraries warm = build({answering("a", 1), answering("b", 2)});
  EXPECT_EQ(take_runs(), 0U);
  EXPECT_EQ(warm.compiled_units, 0U);
  EXPECT_EQ(warm.shared_objects[0].text(), cold.shared_objects[0].text());

  const Libraries edited = build({answering("a", 1), answering("b", 3)});
  EXPECT_EQ(take_runs(), 2U);
  EXPECT_EQ(edited.compiled_units, 1U);
  EXPECT_EQ(answer_of(edited.shared_objects[0], "b"), 3);

  EXPECT_EQ(answer_of(build({answering("c", 4)}).shared_objects[0], "c"), 4);
  EXPECT_EQ(take_runs(), runs_for_one_unit);
  build({answering("c", 4)});
  EXPECT_EQ(take_runs(), 0U);

  fs::last_write_time(options.compiler, fs::last_write_time(options.compiler) + std::chrono::seconds(1));
  EXPECT_EQ(build({answering("a", 1)}).compiled_units, 1U) << "the compiler was upgraded";
}

TEST_F(Toolchain, WithNoCompilerGivesWhatWasLastUsed) {
  const ScopedVariable unnamed("WOOTZ_CXX", "");
  const std::vector units = {unit("a", "*(int*)call.scratch = ANSWER;")};
  const auto answer = [&](const std::string& compiler) {
    options.compiler = compiler;
    return answer_of(build(units).shared_objects[0], "a");
  };
  const auto answer_with_no_compiler = [&] {
    const ScopedVariable path("PATH", "");
    EXPECT_THAT(error_message([&] { answer("c++"); }), HasSubstr("cannot find the C++ compiler 'c++'"));
    options.compiler = "";
    EXPECT_THAT(build_error(), HasSubstr("found no C++ compiler")) << "other source";
    EXPECT_THAT(error_message([&] { build(units, foreign_target); }), HasSubstr("found no C++ compiler"));
    return answer("");
  };
  const std::string first = script("first", fmt::format("exec '{}' -DANSWER=1 \"$@\"", chosen_compiler()));
  const std::string second = script("second", fmt::format("exec '{}' -DANSWER=2 \"$@\"", chosen_compiler()));
  for (const auto& [compiler, expected] : {std::pair(first, 1), {second, 2}, {first, 1}}) {
    EXPECT_EQ(answer(compiler), expected);
    EXPECT_EQ(answer_with_no_compiler(), expected);
  }
}

TEST_F(Toolchain, ASanitizedBuildChecksGeneratedCode) {
#ifndef WOOTZ_SANITIZED
  GTEST_SKIP() << "only the asan preset sanitizes generated code";
#endif
  const Bytes library = build({answering("sound", 7), unit("overruns", "((int*)call.scratch)[1] = 0;"),
                               unit("overflows", "*(int*)call.scratch = 1 << (*(int*)call.scratch - 1);")})
                            .shared_objects[0];
  EXPECT_EQ(answer_of(library, "sound"), 7);
  std::vector<int> scratch(1);
  EXPECT_DEATH(runtime::Library(library).kernel("overruns")({.scratch = scratch.data()}, 0),
               "heap-buffer-overflow");
  EXPECT_DEATH(answer_of(library, "overflows"), "shift exponent -1 is negative");
}

TEST_F(Toolchain, RebuildsDamagedEntriesToTheSameBytes) {
  for (const std::string compiler : {"", "g++"}) {
    options.compiler = compiler;
    const Libraries first = build({answering("a", 1)});
    for (const fs::path& path : cached_files()) fs::resize_file(path, fs::file_size(path) / 2);
    const Libraries second = build({answering("a", 1)});
    EXPECT_EQ(second.compiled_units, 1U);
    EXPECT_EQ(second.shared_objects[0].text(), first.shared_objects[0].text());
    EXPECT_EQ(build({answering("a", 1)}).compiled_units, 0U);
  }
}

TEST_F(Toolchain, SuppliesMemoryFunctionsAndExportsOnlyKernels) {
  const std::string source = unit("edit", R"(
    auto* p = (char*)call.scratch;
    const Index n = call.sizes[0];
    __builtin_memmove(p + 3, p, n);
    __builtin_memmove(p + 100, p + 105, n);
    __builtin_memcpy(p + 200, p + 50, n);
    __builtin_memset(p + 300, -2, n);)");
  for (const std::string compiler : {"", "g++"}) {
    options.compiler = compiler;
    const Bytes shared_object = build({source, "extern \"C\" void private_helper() {}"}).shared_objects[0];
    const runtime::Library library(shared_object);
    for (const abi::Index n : {0, 5, 32, 99}) {
      std::string actual(400, 0);
      std::iota(actual.begin(), actual.end(), uint8_t{0});
      std::string expected = actual;
      for (const auto& [to, from] : {std::pair(3, 0), {100, 105}, {200, 50}})
        expected.replace(to, n, expected.substr(from, n));
      expected.replace(300, n, n, static_cast<char>(-2));
      library.kernel("edit")({.sizes = &n, .scratch = actual.data()}, 0);
      EXPECT_EQ(actual, expected);
    }
    for (const std::string name : {"memcpy", "private_helper"}) {
      EXPECT_THAT(error_message([&] { library.kernel(name); }), HasSubstr(name));
      EXPECT_THAT(std::string(shared_object.text()), HasSubstr(name)) << "profilers need the symbol";
    }
  }
}

TEST_F(Toolchain, LinksOneUnitItselfUnlessThatTakesMoreThanALayout) {
  const std::string state = R"(
    static int calls = 40;
    alignas(256) static int zeros[5000];
    static const int primes[] = {2, 3, 5, 7};
    [[gnu::noinline, gnu::cold]] inline int helper(int i) { return primes[i & 3] + zeros[4999 - i]++ + ++calls; })";
  const std::string with_data =
      state + unit("a", "auto* p = (int*)call.scratch; *p = helper(*p + 2) + (u64(+zeros) & 255);") +
      answering("b", 9);
  const std::string with_pointers = unit("a", R"(
    static const char* volatile words[] = {"*", "+"};
    *(int*)call.scratch = *words[0];)");
  const std::string with_memset = unit("a", "__builtin_memset(call.scratch, 1, 1 + *(int*)call.scratch);");
  counted("ld", HostCompiler("").link_command(runtime::native_target())[0]);
  const ScopedVariable path("PATH", folder.path() + ":" + std::getenv("PATH"));
  for (const std::string compiler : {"", "g++"}) {
    options.compiler = compiler;
    const Bytes linked = build({with_data}).shared_objects[0];
    EXPECT_EQ(take_runs(), runs_for_one_unit - 1);
    EXPECT_EQ(answer_of(linked, "b"), 9);
    const runtime::Library library(linked);
    for (const int expected : {5 + 0 + 41, 5 + 1 + 42}) {
      int answer = 0;
      library.kernel("a")({.scratch = &answer}, 0);
      EXPECT_EQ(answer, expected);
    }
    EXPECT_THAT(error_message([&] { library.kernel("_Z6helperi"); }), HasSubstr("no kernel"));
    EXPECT_THAT(std::string(linked.text()), HasSubstr("_Z6helperi")) << "profilers need the symbol";

    EXPECT_EQ(answer_of(build({with_pointers}).shared_objects[0], "a"), '*');
    EXPECT_EQ(answer_of(build({with_memset}).shared_objects[0], "a"), 1);
    EXPECT_EQ(take_runs(), 2U);
  }
}

// GCC writes unwind tables unasked.
TEST_F(Toolchain, KeepsTheUnwindTablesOfOneUnit) {
  options.compiler = "g++";
  const std::string source =
      answering("a", 1) + unit("calls_back", "((void (*)())call.scratch)(); asm(\"nop\");");
  const runtime::Library library(build({source}).shared_objects[0]);
  void (*const thrower)() = [] { throw Error("through the kernel"); };
  const auto kernel = library.kernel("calls_back");
  EXPECT_EQ(error_message([&] { kernel({.scratch = reinterpret_cast<void*>(thrower)}, 0); }),
            "through the kernel");
}

// The recipe has the whole headers.
TEST_F(Toolchain, LeavingOutUnusedDeclarationsChangesNoByteOfAnObject) {
  const std::string source = "#include \"compiler/cpu/kernels/checks.hpp\"\n" + unit("a", R"(
    auto* p = (f32*)call.scratch;
    along(0, call.sizes[0], [&](Index i, auto n) { store(p + i, erf(sin(load(p + i, n))), n); });)");
  for (const std::string compiler : {"", "g++"}) {
    options.compiler = compiler;
    build({source});
    const DiskCache cache(options.cache_dir);
    const Workspace workspace(cache);
    const Recipe recipe = recipe_for({source}, {runtime::native_target()}, options);
    for (const auto& [path, text] : recipe.files) workspace.write(path, text);
    run_commands({recipe.commands[0]}, workspace.folder(), 1, [](size_t, const Outcome&) {});
    const std::string& output = recipe.commands[0].back();
    const Bytes whole = workspace.read(output);
    ASSERT_GT(whole.size(), 0U);
    if (runs_for_one_unit > 1) continue;  // Debug information names the folder.
    EXPECT_TRUE(
        read_file(cache.folder() + "/" + fs::path(output).stem().native()).text().starts_with(whole.text()))
        << compiler;
  }
}

TEST_F(Toolchain, QuotesWhatTheCompilerAndLinkerSay) {
  EXPECT_THAT(build_error("#error the \033 reason"),
              AllOf(HasSubstr("exited with status 1"), HasSubstr("reason"), Not(HasSubstr("\033"))));
  EXPECT_THAT(build_error(unit("a", "\n  misspelt();")), HasSubstr(".cpp:4:3: error"));
  EXPECT_THAT(build_error(unit("a", "splat(call);")), HasSubstr("kernels/vector.hpp:"));
  EXPECT_THAT(build_error("#include <math.h>"), HasSubstr("math.h"));
  EXPECT_THAT(build_error(unit("a", "void elsewhere(); elsewhere();")),
              AllOf(HasSubstr("undefined"), HasSubstr("elsewhere")));
  expect_no_leftovers();
}

TEST_F(Toolchain, SaysHowToReplaceAMissingOrBrokenCompiler) {
  const std::string not_a_program = folder.add("text", "words");
  fs::permissions(not_a_program, fs::perms::owner_all);
  const std::pair<std::string, std::string> cases[] = {
      {"no-such-compiler", "cannot find the C++ compiler 'no-such-compiler'"},
      {folder.path(), "cannot find the C++ compiler"},
      {not_a_program, "could not be started"},
      {script("idle", "true"), "made no object file"},
      {script("crashing", "kill -9 $$"), "killed by signal 9"},
      {script("wordy", "yes | head -c 1000000; exit 3"), "exited with status 3"},
  };
  for (const auto& [compiler, reason] : cases) {
    options.compiler = compiler;
    const std::string message = build_error();
    EXPECT_THAT(message, AllOf(HasSubstr(reason), HasSubstr("apt install clang"), HasSubstr("WOOTZ_CXX")));
    EXPECT_LT(message.size(), 10000U);
  }
  expect_no_leftovers();
}

TEST_F(Toolchain, PrefersTheNamedCompilerThenTheNewestClang) {
  const ScopedVariable path("PATH", folder / "missing:" + folder.path());
  const ScopedVariable unnamed("WOOTZ_CXX", "");
  EXPECT_THAT(build_error(), AllOf(HasSubstr("found no C++ compiler"), HasSubstr("apt install clang")));
  script("clang++-9", "");
  script("clang++-35.old", "");
  folder.add("clang++-38", "not executable");
  for (const std::string better : {"g++", "clang++", "clang++-14", "clang++-22", "clang++-40"}) {
    script(better, "");
    EXPECT_EQ(chosen_compiler(), folder / better);
  }
  const ScopedVariable named("WOOTZ_CXX", "g++");
  EXPECT_EQ(chosen_compiler(), folder / "g++");
  EXPECT_EQ(chosen_compiler("clang++"), folder / "clang++");
}

TEST_F(Toolchain, LinksThroughTheCompilerWhenNoLinkerIsOnThePath) {
  options.compiler =
      script("c++", fmt::format("PATH='{}' exec '{}' \"$@\"", std::getenv("PATH"), chosen_compiler()));
  const ScopedVariable path("PATH", folder.path());
  EXPECT_EQ(answer_of(build({answering("a", 4), answering("b", 5)}).shared_objects[0], "a"), 4);
  EXPECT_THAT(build_error(unit("a", "void elsewhere(); elsewhere();")), HasSubstr("undefined"));
}

TEST_F(Toolchain, BuildsForAnotherCpuFamilyOnlyWithClangAndLld) {
  const std::string source = "#include \"compiler/cpu/kernels/scalar_ops.hpp\"\n" + unit("math", R"(
    auto* p = (f64*)call.scratch;
    const Vec<f32> x = convert<f32>(load(p, Some{int(call.sizes[0])}));
    store(p, convert<f64>(pow(erf(sin(x)), sqrt(convert<f32>(convert<f16>(x))))), All{});)");
  const auto attempt = [&] { return error_message([&] { build({source}, foreign_target); }); };
  options.compiler = "g++";
  EXPECT_THAT(attempt(), HasSubstr("takes both Clang and lld"));
  options.compiler = script("clang++", "");
  {
    const ScopedVariable path("PATH", folder.path());
    EXPECT_THAT(attempt(), HasSubstr("takes both Clang and lld"));
  }
  options.compiler = "";
  if (attempt().find("takes both Clang and lld") != std::string::npos)
    GTEST_SKIP() << "Clang or lld is not installed";
  Elf64_Ehdr header;
  std::memcpy(&header, build({source}, foreign_target).shared_objects[0].data(), sizeof(header));
  EXPECT_EQ(header.e_machine, foreign_machine);
}

TEST_F(Toolchain, StopsCleanlyWhenProgressThrows) {
  options.progress = [](size_t, size_t) { throw Error("interrupted"); };
  const std::vector<std::string> units = {answering("a", 1), answering("b", 2), answering("c", 3)};
  EXPECT_EQ(error_message([&] { build(units); }), "interrupted");
  expect_no_leftovers();
  options.progress = nullptr;
  EXPECT_EQ(build(units).compiled_units, 2U) << "the finished unit was kept";
}

TEST_F(Toolchain, SharesACacheBetweenThreads) {
  std::vector<int> answers(4);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back(
        [&, i] { answers[i] = answer_of(build({answering("a", 5 + i % 2)}).shared_objects[0], "a"); });
  }
  threads.clear();
  EXPECT_THAT(answers, ElementsAre(5, 6, 5, 6));
  expect_no_leftovers();
}

TEST_F(Toolchain, WorksInAProcessThatIgnoresItsChildren) {
  options.compiler = "g++";
  const auto previous = std::signal(SIGCHLD, SIG_IGN);
  const std::string good = build_error();
  const std::string bad = build_error("#error the reason");
  std::signal(SIGCHLD, previous);
  EXPECT_EQ(good, "(no error)");
  EXPECT_THAT(bad, HasSubstr("the reason"));
}

TEST_F(Toolchain, BuildsInATemporaryFolderWhenTheUserHasNoCache) {
  const test::ScratchFolder temporary;
  const ScopedVariable variables[] = {{"WOOTZ_CACHE_DIR", ""},
                                      {"XDG_CACHE_HOME", ""},
                                      {"HOME", folder.add("file", "")},
                                      {"TMPDIR", temporary.path()}};
  options.cache_dir = "";
  EXPECT_EQ(answer_of(build({answering("a", 8)}).shared_objects[0], "a"), 8);
  EXPECT_THAT(temporary.names(), ElementsAre());

  const ScopedVariable nowhere("TMPDIR", folder / "missing");
  EXPECT_THAT(build_error(), AllOf(HasSubstr("cannot create a folder"), HasSubstr("WOOTZ_CACHE_DIR")));
}

}  // namespace
}  // namespace wootz::toolchain
