#define CATCH_CONFIG_RUNNER
#include <iostream>

#include "tests/support/catch.h"
#include "tests/support/skip.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an uncaught exception fails the test run.
int main(int argc, char** argv) {
  const int status = Catch::Session().run(argc, argv);
  hashagg::test::PrintSkips(std::cout);
  return status;
}
