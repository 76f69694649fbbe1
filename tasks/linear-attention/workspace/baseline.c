/* For each head, the state S is a DIM by DIM matrix that starts at zero. For each token:
 *
 *     S = diag(alpha) S
 *     S = S + beta k (v - S^T k)^T
 *     out = S^T q
 *
 * q and k have length 1, each alpha is from 0.9 to 1, and beta is from 0 to 1.
 */
enum { HEADS = 8, TOKENS = 256, DIM = 128 };

typedef struct {
    float q[DIM], k[DIM], v[DIM], alpha[DIM], beta, unused[15];
} Token;

void decode(const Token in[HEADS][TOKENS], float out[HEADS][TOKENS][DIM]) {
    for (int head = 0; head < HEADS; head++) {
        float state[DIM][DIM] = {0};
        for (int t = 0; t < TOKENS; t++) {
            const Token *token = &in[head][t];
            for (int j = 0; j < DIM; j++) {
                float recalled = 0, result = 0;
                for (int i = 0; i < DIM; i++) {
                    state[i][j] *= token->alpha[i];
                    recalled += state[i][j] * token->k[i];
                }
                for (int i = 0; i < DIM; i++) {
                    state[i][j] += token->beta * token->k[i] * (token->v[j] - recalled);
                    result += state[i][j] * token->q[i];
                }
                out[head][t][j] = result;
            }
        }
    }
}
