"""Bundler, with RSpec, Rails, Rake or plain Minitest."""

import re

from forkyard.projects.toolchains.folder import Folder, Toolchain

_INPUTS = ("Gemfile*", "*.gemspec", "*/version.rb", ".ruby-version", ".bundle", "vendor/cache")
_TEST_NAMES = ("test_*.rb", "*_test.rb")


def detect(folder: Folder) -> Toolchain | None:
    manifests = folder.text("Gemfile", *folder.here("*.gemspec"))
    declared = re.sub(r"(?m)^[ \t]*#.*", "", manifests) + folder.text("Gemfile.lock")
    run = "bundle exec " if folder.has("Gemfile") else ""
    checks = {}
    if folder.has(".rubocop.yml") and "rubocop" in declared:
        checks["lint"] = f"{run}rubocop"
    if folder.inside("spec").anywhere("*_spec.rb") and "rspec" in declared:
        checks["test"] = f"{run}rspec"
    elif folder.inside("test").anywhere(*_TEST_NAMES):
        if folder.has("bin/rails"):
            checks["test"] = f"{run}ruby bin/rails test"
        elif "TestTask" in folder.text("Rakefile") and re.search(r"\brake\b", declared):
            checks["test"] = f"{run}rake test"
        else:
            every = "Dir['./test/**/{test_*,*_test}.rb'].sort.each { |file| require file }"
            checks["test"] = f'{run}ruby -Ilib -Itest -e "{every}"'
    if not checks:
        return None
    builds = re.search(r"\.extensions\b|\bpath(:|\s*=>)|eval_gemfile", manifests)
    setup = "bundle install" if run else None
    return Toolchain("ruby", "ruby", checks, setup, None if builds else _INPUTS)
