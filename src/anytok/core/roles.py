"""The ids of tokens by the part that they play."""

from collections.abc import Iterator, Mapping

STANDARD_ROLES = ("bos", "eos", "pad", "unk", "mask", "cls", "sep")


class Roles(Mapping[str, int]):
    """A read-only mapping from each role that the model has to its id.

    Roles are attributes too. As an attribute, a standard role that the model lacks is None.
    """

    __slots__ = ("_ids",)

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = ids

    def __getattr__(self, role: str) -> int | None:
        if not role.startswith("_") and (role in self._ids or role in STANDARD_ROLES):
            return self._ids.get(role)
        raise AttributeError(f"there is no role {role!r}; give it a token with with_roles({role}=...)")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *STANDARD_ROLES, *self._ids})

    def __getitem__(self, role: str) -> int:
        return self._ids[role]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"Roles({', '.join(f'{role}={id_}' for role, id_ in self._ids.items())})"
