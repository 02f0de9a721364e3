import pytest

from forkyard.projects.opening import open_project, owner_in
from tests.support.repos import make_repo


def test_a_subfolder_a_link_and_a_fork_all_open_the_same_project(yard, tmp_path):
    (yard.repo / "deep").mkdir()
    (tmp_path / "link").symlink_to(yard.repo)
    for folder in (yard.repo / "deep", tmp_path / "link", yard.folder(yard.run())):
        assert open_project(yard.ledger, folder) == yard.project
    assert open_project(yard.ledger, make_repo(tmp_path / "twin" / "shop")).id != yard.project.id


@pytest.mark.parametrize(
    ("address", "owner"),
    [
        ("git@example.com:acme/shop.git", "acme"),
        ("https://user:secret@example.com/acme/team/shop/", "acme/team"),
        ("ssh://git@example.com:22/acme/shop", "acme"),
        ("/srv/git/shop.git", None),
        ("C:/repos/acme/shop", None),
        ("file:///srv/git/shop", None),
    ],
)
def test_the_org_is_the_owner_in_the_remotes_address(address, owner):
    assert owner_in(address) == owner
