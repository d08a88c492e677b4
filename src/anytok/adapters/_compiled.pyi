from anytok.adapters.compiled.small_calls import LookUps as LookUps
from anytok.adapters.compiled.small_calls import SmallCalls as SmallCalls
