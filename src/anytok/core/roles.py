"""The ids of tokens by the part that they play."""

from collections.abc import Iterator, Mapping

from anytok.errors import TokenizerError

STANDARD_ROLES = ("bos", "eos", "pad", "unk", "mask", "cls", "sep")


def missing_token(token: str) -> TokenizerError:
    return TokenizerError(
        f"the file lacks the token {token!r:.60}, which only the configuration beside it declares; load its folder"
    )


class Roles(Mapping[str, int]):
    """A read-only mapping from each role that the model has to its id.

    Roles are attributes too. As an attribute, a standard role that the model lacks is None.
    """

    __slots__ = ("_ids", "_missing")

    def __init__(self, ids: Mapping[str, int], missing: Mapping[str, str]) -> None:
        """`missing` is the `missing_roles` of a `Spec`. To ask for one of those is an error."""
        self._ids, self._missing = ids, missing

    def __getattr__(self, role: str) -> int | None:
        if not role.startswith("_") and (role in self._ids or role in self._missing):
            return self[role]
        if role in STANDARD_ROLES:
            return None
        raise AttributeError(f"there is no role {role!r}; give it a token with with_roles({role}=...)")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *STANDARD_ROLES, *self._ids})

    def __getitem__(self, role: str) -> int:
        if role in self._missing and role not in self._ids:
            raise missing_token(self._missing[role])
        return self._ids[role]

    def __contains__(self, role: object) -> bool:
        return role in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"Roles({', '.join(f'{role}={id_}' for role, id_ in self._ids.items())})"
