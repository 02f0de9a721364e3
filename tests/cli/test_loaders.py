from forkyard.cli.loaders import NAMES, commands_beside


def test_the_listed_names_are_just_those_that_the_modules_have():
    assert {name for each in NAMES for name in commands_beside(each).commands} == set(NAMES)
