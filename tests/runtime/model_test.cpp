#include "runtime/model.hpp"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "programs.hpp"
#include "support/error_message.hpp"

namespace wootz::runtime {
namespace {

using test::error_message;
using testing::AllOf;
using testing::HasSubstr;

float mark_of(const std::shared_ptr<const Model>& model) {
  return values_of(Context(model).run(twice_sum, {rows({0.5, 0, 0}), rows({0, 0, 0})})[0])[0];
}

TEST(Model, CoexistsWithOthersOfTheSameSymbols) {
  const auto first = std::make_shared<Model>(sample_program(1));
  for (const int mark : {2, 1, 2}) EXPECT_EQ(mark_of(std::make_shared<Model>(sample_program(mark))), mark);
  EXPECT_EQ(mark_of(first), 1);
}

TEST(Model, IsNotMistakenForALibraryThatOutlivedItsDescriptor) {
  const Bytes other = sample_program(1).code[0].shared_object;
  Descriptor file(memfd_create("other", 0));
  ASSERT_TRUE(file.write(other.data(), other.size()));
  const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file.number());
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  ASSERT_NE(handle, nullptr);
  file = Descriptor();
  EXPECT_EQ(mark_of(std::make_shared<Model>(sample_program(2))), 2);
  dlclose(handle);
}

TEST(Model, PicksTheFastestCodeThatRuns) {
  Program program = sample_program(2);
  const Bytes slower = sample_program(1).code[0].shared_object;
  for (const Target target : {Target::x86_64, Target::x86_64_v3, Target::x86_64_v4, Target::aarch64}) {
    if (target != native_target()) program.code.insert(program.code.begin(), {target, slower});
  }
  EXPECT_EQ(mark_of(std::make_shared<Model>(program)), 2);
  const Target slowest = host_family_targets()[0];
  EXPECT_EQ(mark_of(std::make_shared<Model>(program, slowest)), slowest == native_target() ? 2 : 1);
}

TEST(Model, PicksTheBestOfAnyMixOfFeatures) {
  std::mt19937 random(1);
  const Program sample = sample_program();
  for (int trial = 0; trial < 20; ++trial) {
    Program program = sample;
    program.code[0].target = {host_architecture};
    for (int i = 0; i < 4; ++i) {
      Target target = host_family_targets()[random() % host_family_targets().size()];
      for (const FeatureTraits& row : feature_table()) {
        const bool fits =
            row.architecture == host_architecture && (!row.needs || target.features.has(*row.needs));
        if (fits && random() % 3 == 0) target = target.with({row.feature});
      }
      program.code.push_back({target, sample.code[0].shared_object});
    }
    const Target chosen = *Model(program).target();
    EXPECT_TRUE(missing_capabilities(chosen.features).empty()) << trial;
    for (const Code& code : program.code) {
      const bool has_more = code.target != chosen && code.target.features.includes(chosen.features);
      EXPECT_FALSE(has_more && host_runs(code.target)) << trial << ": " << to_string(code.target);
    }
  }
}

TEST(Model, SaysWhatIsMissing) {
  Program foreign = sample_program();
  foreign.code[0].target = is_aarch64(native_target()) ? Target::x86_64_v3 : Target::aarch64;
  EXPECT_THAT(error_message([&] { Model{foreign}; }),
              AllOf(HasSubstr(to_string(foreign.code[0].target)),
                    HasSubstr("with the target " + to_string(Target{host_architecture}))));

  Program renamed = sample_program();
  renamed.kernels[0] = "absent";
  EXPECT_THAT(error_message([&] { Model{renamed}; }), HasSubstr("no kernel 'absent'"));

  Program garbled = sample_program();
  garbled.code[0].shared_object = Bytes::copy_of("not code");
  EXPECT_THAT(error_message([&] { Model{garbled}; }), HasSubstr("cannot load"));
}

}  // namespace
}  // namespace wootz::runtime
