"""A C++ program that follows the release's docs/api.md and public headers."""

from release import users_program


def test_the_cpp_program(build_dir, recording, tmp_path):
    users_program.check_results(users_program.build(build_dir, tmp_path), recording)
