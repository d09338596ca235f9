// Stands in for a person at dsh's question panel. While the file `config.answers` exists, it answers from that JSON
// object, by question id, and adds each question to the file `config.asked`.
import { appendFileSync, existsSync, readFileSync } from 'node:fs'

export function apply(ctx, config) {
  ctx.on('user-questions/request', async ({ questions }, next) => {
    if (!existsSync(config.answers)) return next()
    const answers = JSON.parse(readFileSync(config.answers, 'utf8'))
    const answer = question => {
      appendFileSync(config.asked, `${JSON.stringify(question)}\n`)
      const given = answers[question.id] ?? 0
      const chosen = typeof given === 'number' ? { selected: [question.options[given].label] } : { custom: given }
      return { id: question.id, selected: [], ...chosen }
    }
    return { answers: questions.map(answer) }
  }, { global: true, prepend: true })
}
