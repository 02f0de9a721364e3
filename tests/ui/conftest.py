from tests.support.api import declare, through_json  # noqa: F401
from tests.support.windows import context, launch, no_strays, opened_urls, show, use, window  # noqa: F401
