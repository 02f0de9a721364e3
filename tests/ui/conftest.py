from tests.support.windows import context, launch, no_strays, show, use, window  # noqa: F401
