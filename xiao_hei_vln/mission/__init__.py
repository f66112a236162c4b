"""One question's working memory: the maps, goals, route, keep-outs and best answer."""
